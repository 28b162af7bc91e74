package main

import (
	"bufio"
	"fmt"
	"os"
	"sort"
)

func main() {
	in := bufio.NewReader(os.Stdin)
	var n int
	fmt.Fscan(in, &n)
	a := make([]int, n)
	for i := range a {
		fmt.Fscan(in, &a[i])
	}
	sort.Ints(a)
	distinct, sum := 0, 0
	for i, x := range a {
		if i == 0 || x != a[i-1] {
			distinct++
			sum = (sum + x*distinct) % 1000000007
		}
	}
	fmt.Println(distinct, sum)
}
