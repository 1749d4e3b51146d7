package sse

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	heartbeatEvery = 15 * time.Second
	// A reader must take each chunk within writeTimeout, however large the event.
	writeTimeout = 30 * time.Second
	chunk        = 256 << 10
)

// ErrClosed reports a write after [Writer.Close].
var ErrClosed = errors.New("the event stream is closed")

// Writer writes events to an HTTP response, and a comment every 15 seconds while
// there are none. It is safe for concurrent use. After one write fails, all do.
type Writer struct {
	mu        sync.Mutex
	w         http.ResponseWriter
	control   *http.ResponseController
	heartbeat *time.Timer
	err       error
}

// NewWriter sends the headers of an event stream. The handler must call
// [Writer.Close] before it returns.
func NewWriter(w http.ResponseWriter) *Writer {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	w.WriteHeader(http.StatusOK)

	s := &Writer{w: w, control: http.NewResponseController(w)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heartbeat = time.AfterFunc(heartbeatEvery, s.beat)
	s.flush()
	return s
}

// Event writes and flushes one event. An empty name states none, which means "message".
func (s *Writer) Event(name string, data []byte) error {
	if strings.ContainsAny(name, "\r\n") {
		return errors.New("an event's name cannot hold a line break")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if name != "" {
		s.write([]byte("event: " + name + "\n"))
	}
	s.write([]byte("data: "))
	for end := lineEnd(data); end >= 0; end = lineEnd(data) {
		s.write(data[:end])
		s.write([]byte("\ndata: "))
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			end++
		}
		data = data[end+1:]
	}
	s.write(data)
	s.write([]byte("\n\n"))
	s.flush()
	return s.err
}

// Close stops the heartbeat. Once it returns, the response is no longer touched.
func (s *Writer) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heartbeat.Stop()
	if s.err == nil {
		s.err = ErrClosed
	}
}

func (s *Writer) beat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write([]byte(": keep-alive\n\n"))
	s.flush()
}

func (s *Writer) write(text []byte) {
	for len(text) > 0 && s.err == nil {
		n := min(len(text), chunk)
		s.deadline(time.Now().Add(writeTimeout))
		_, s.err = s.w.Write(text[:n])
		text = text[n:]
	}
}

func (s *Writer) flush() {
	if s.err != nil {
		return
	}
	s.deadline(time.Now().Add(writeTimeout))
	if err := s.control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		s.err = err
		return
	}
	s.deadline(time.Time{}) // on HTTP/2 one that passes resets even a quiet stream
	s.heartbeat.Reset(heartbeatEvery)
}

func (s *Writer) deadline(t time.Time) {
	_ = s.control.SetWriteDeadline(t) // a wrapped response may not support it, and still works
}
