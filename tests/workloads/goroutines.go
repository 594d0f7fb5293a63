// Works in a goroutine's own code, and then in the runtime's clock.
package main

import "time"

var sink uint64

//go:noinline
func hot(x uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		x = x*31 + 7
	}
	return x
}

//go:noinline
func worker(done chan bool) {
	for i := 0; i < 150; i++ {
		sink += hot(sink)
	}
	for i := 0; i < 1500000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
}
