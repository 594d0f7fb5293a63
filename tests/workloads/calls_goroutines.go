// A program in Go, which `calls` must refuse.
package main

//go:noinline
func work() int { return 1 }

func main() { println(work()) }
