package rest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// The clock in these tests is synctest's: no real time passes.

func TestHeartbeat(t *testing.T) {
	for accept, want := range map[string]string{
		"text/event-stream;q=0": "  {}\n",
		"text/event-stream":     ": keep-alive\n\n: keep-alive\n\ndata: {}\n\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			reply := httptest.NewRecorder()
			out := newOutput(reply, http.Header{"Accept": {accept}})
			time.Sleep(headerDelay + 2*heartbeatInterval + time.Second)
			err := out.send("", []byte("{}"))
			out.close()
			time.Sleep(2 * heartbeatInterval)
			if got := reply.Body.String(); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", accept, got, err, want)
			}
		})
	}
}

// stuck is the response of a caller that has stopped reading.
type stuck struct {
	http.ResponseWriter
	deadline time.Time
}

func (s *stuck) SetWriteDeadline(t time.Time) error {
	s.deadline = t
	return nil
}

func (s *stuck) Write([]byte) (int, error) {
	if s.deadline.IsZero() {
		select {} // synctest reports the deadlock
	}
	time.Sleep(time.Until(s.deadline))
	return 0, os.ErrDeadlineExceeded
}

func TestStuckReaderEndsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := newOutput(&stuck{ResponseWriter: httptest.NewRecorder()}, nil)
		defer out.close()
		out.timer.Stop() // synctest's clock stands still while the timer waits for the lock
		if err := out.send("", []byte("{}")); !os.IsTimeout(err) {
			t.Errorf("got %v", err)
		}
	})
}
