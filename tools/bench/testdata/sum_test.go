package sum

import "testing"

func TestSum(t *testing.T) {
	if got := Sum([]int{1, 2, 3}, 1000000007); got != 6 {
		t.Errorf("the sum is %d", got)
	}
}
