package inner

type Mount struct{ Target string }

type Leaked struct{ Depth int }

type Unreachable struct{}
