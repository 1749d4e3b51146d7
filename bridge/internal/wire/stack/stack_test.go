package stack

import (
	"testing"
	"unsafe"
)

//go:noinline
func descend(levels int) byte {
	var frame [256]byte
	if levels == 0 {
		return 0
	}
	frame[levels] = descend(levels - 1)
	return frame[levels/2]
}

// moves reports whether a new goroutine's stack is copied on its way down.
func moves(prepare func()) bool {
	moved := make(chan bool)
	go func() {
		var mark byte
		prepare()
		before := uintptr(unsafe.Pointer(&mark))
		descend(50)
		moved <- before != uintptr(unsafe.Pointer(&mark))
	}()
	return <-moved
}

func TestAGrownStackIsNotCopiedAgain(t *testing.T) {
	if !moves(func() {}) {
		t.Fatal("the test's descent fits a fresh stack")
	}
	if moves(Grow) {
		t.Error("the stack was copied after Grow")
	}
}
