// Spends its time on Go's system stack, where runtime.Callers does its work.
package main

import "runtime"

//go:noinline
func outer() {
	var addresses [16]uintptr
	for i := 0; i < 400000; i++ {
		runtime.Callers(0, addresses[:])
	}
}

func main() { outer() }
