// Plays the scenes that its arguments name, each for 100 ms of CPU time. Where a scene spins, it
// prints the runtime's own account of the stack.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var scenes = map[string]func(){
	"plain": plain, "fault": fault, "clock": clock, "system": system, "signals": signals,
	"schedule": schedule, "shares": shares,
}

var sink int

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(step func()) {
	for end := cpuTime() + 100*time.Millisecond; cpuTime() < end; {
		step()
	}
}

// It has no frame, so frame pointers would hide its caller.
//
//go:noinline
func leaf(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum = sum*31 + i
	}
	return
}

//go:noinline
func spin(scene string) {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		println(scene, frame.Function, frame.File, frame.Line)
	}
	for end := cpuTime() + 100*time.Millisecond; cpuTime() < end; {
		sink += leaf(1e6)
	}
}

type shop struct{ scene string }

//go:noinline
func (s *shop) serve() {
	inlinedOuter(s.scene)
	sink++
}

func inlinedOuter(scene string) { inlinedInner(scene) }
func inlinedInner(scene string) { cold(scene) }

//go:noinline
func cold(scene string) { spin(scene) }

func plain() {
	done := make(chan bool)
	go func() {
		(&shop{"plain"}).serve()
		done <- true
	}()
	<-done
}

// The fault is at its first instruction, so the byte before belongs to another function.
//
//go:noinline
func load(from *int) int { return *from }

func fault() {
	defer func() {
		spin("fault")
		recover()
	}()
	sink += load(nil)
}

func clock() {
	repeat(func() {
		for i := 0; i < 10000; i++ {
			sink += time.Now().Nanosecond()
		}
	})
}

func system() {
	all := make([]byte, 4096)
	repeat(func() {
		for i := 0; i < 100; i++ {
			runtime.Stack(all, false)
		}
	})
}

func signals() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, thread := os.Getpid(), syscall.Gettid()
	repeat(func() {
		for i := 0; i < 100; i++ {
			syscall.Tgkill(process, thread, syscall.SIGURG)
		}
	})
}

func schedule() {
	repeat(func() {
		for i := 0; i < 1000; i++ {
			runtime.Gosched()
		}
	})
}

//go:noinline
func most() { sink += leaf(3e5) }

//go:noinline
func least() { sink += leaf(1e5) }

func shares() { repeat(func() { most(); least() }) }

func main() {
	for _, scene := range os.Args[1:] {
		scenes[scene]()
	}
}
