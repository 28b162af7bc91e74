package rawtask

// GrowStack gives a goroutine that has just started all the stack that a cold run
// needs. Growing it later, step by step, means unwinding deep calls, whose tables
// must first be paged in.
func GrowStack() { _ = frame(0) }

//go:noinline
func frame(i int) byte {
	if i == 0 {
		return 0
	}
	var large [30 << 10]byte
	large[i] = 1
	return large[i/2]
}
