package main

import "testing"

func TestListFirst(t *testing.T) {
	for count, want := range map[int]string{2: `"t1", "t2"`, 4: `"t1", "t2" and 2 more`} {
		if got := listFirst([]string{"t1", "t2"}, count); got != want {
			t.Errorf("of %d: got %s, want %s", count, got, want)
		}
	}
}
