package mcp

import (
	"net/http"
	"sync"
	"time"
)

// lastWords is how long a client gets for each write to a stream that has to end.
const lastWords = 2 * time.Second

// patient is a response whose write deadlines can be shortened, even while a write is stuck.
type patient struct {
	http.ResponseWriter

	mu                         sync.Mutex
	writing, hurried, released bool
}

// Unwrap is for [http.ResponseController].
func (w *patient) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// SetWriteDeadline is for [http.ResponseController]. A deadline is set only during a write.
func (w *patient) SetWriteDeadline(t time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writing = !t.IsZero(); w.writing && w.hurried {
		t = time.Now().Add(lastWords)
	}
	return http.NewResponseController(w.ResponseWriter).SetWriteDeadline(t)
}

// hurry gives the write in progress, and each later one, only lastWords.
func (w *patient) hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hurried = true; w.writing && !w.released {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(lastWords)) // a wrapped response may not support it
	}
}

// release keeps a late hurry from a response whose handler has returned.
func (w *patient) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
}
