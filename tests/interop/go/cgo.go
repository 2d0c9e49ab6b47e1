package main

// void c_outer(void);
// void c_thread(void);
import "C"

func init() {
	scenes["cgo"] = func() { C.c_outer() }
	scenes["thread"] = func() { C.c_thread() }
}

//go:noinline
func grow(depth int) int {
	var room [1024]int
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[sink&1]
}

// It moves the goroutine's stack, so the frame pointer that C holds is stale from then on.
//
//export goCallback
func goCallback() {
	sink += grow(100)
	spin("callback")
}
