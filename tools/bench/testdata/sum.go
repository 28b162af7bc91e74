package sum

func Sum(values []int, modulus int) (sum int) {
	for _, x := range values {
		sum = (sum + x) % modulus
	}
	return sum
}
