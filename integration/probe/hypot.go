package main

import (
	"fmt"
	"math"
	"runtime"
)

func init() { actions["hypot"] = hypot }

// hypot is an ordinary Go program, with a second thread and a collection.
func hypot([]string) error {
	var a, b float64
	if _, err := fmt.Scan(&a, &b); err != nil {
		return err
	}
	length := make(chan float64)
	go func() {
		runtime.LockOSThread()
		runtime.GC()
		length <- math.Hypot(a, b)
	}()
	fmt.Println("héllo", <-length)
	return nil
}
