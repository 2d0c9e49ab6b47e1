package main

import (
	"os"
	"time"
)

func init() { scenes["pauses"] = func() { nest(25) } }

// As tests/bench/pauses.c, 30 frames deep. Most samples find it on the thread's own stack.
//
//go:noinline
func nest(depth int) {
	if depth > 0 {
		nest(depth - 1)
		return
	}
	const settling = 200 * time.Millisecond
	pauses := make([][2]time.Duration, 0, 1<<16)
	for start, last := time.Now(), time.Duration(0); last < 2*settling; {
		now := time.Since(start)
		if last > settling && now-last > time.Microsecond {
			pauses = append(pauses, [2]time.Duration{last, now - last})
		}
		last = now
	}
	for _, pause := range pauses {
		os.Stdout.WriteString(decimal(pause[0]) + " " + decimal(pause[1]) + "\n")
	}
}

// The package fmt would double the time that the tests take to build.
func decimal(number time.Duration) string {
	digit := string(rune('0' + number%10))
	if number < 10 {
		return digit
	}
	return decimal(number/10) + digit
}
