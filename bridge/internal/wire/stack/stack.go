// Package stack spares a new goroutine the cost of growing its stack step by step.
package stack

// size is about what a call needs, from its front to its back end.
const size = 20 << 10

// Grow gives the goroutine room for a call. Go copies a stack each time that it doubles, which is
// cheap while it has few frames. At the depth of a back end it costs a fifth of a small call.
func Grow() { reserve(-1) }

// reserve has a large frame, which it touches only if it is given an index.
//
//go:noinline
func reserve(index int) byte {
	if index < 0 {
		return 0
	}
	var frame [size]byte
	frame[index] = 1
	return frame[size-1-index]
}
