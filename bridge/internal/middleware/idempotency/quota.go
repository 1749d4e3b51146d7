package idempotency

import (
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// keyBytes is about what a key takes in a store, with a record that has no outcome.
const keyBytes = 768

// quota counts the records that this replica has written, in whichever store. None is dropped
// before its time: new keys are refused instead.
type quota struct {
	mu          sync.Mutex
	keys, bytes int
	// kept are the records of calls that have ended, oldest first.
	kept []keptRecord
}

type keptRecord struct {
	bytes   int
	expires time.Time
}

// admit counts a new key. It leaves a quarter of the bytes for the outcomes of calls in progress.
func (q *quota) admit(l config.Limits) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.kept) > 0 && time.Now().After(q.kept[0].expires) {
		q.keys, q.bytes, q.kept = q.keys-1, q.bytes-q.kept[0].bytes, q.kept[1:]
	}
	bound := "maxIdempotencyKeys"
	switch {
	case q.keys >= l.MaxIdempotencyKeys:
	case q.bytes+keyBytes > l.MaxIdempotencyBytes-l.MaxIdempotencyBytes/4:
		bound = "maxIdempotencyBytes"
	default:
		q.keys, q.bytes = q.keys+1, q.bytes+keyBytes
		return nil
	}
	full := core.Errorf(core.TooManyCalls, "the bridge has no room for another Idempotency-Key (limits.%s)", bound)
	if full.RetryAfter = time.Second; len(q.kept) > 0 {
		full.RetryAfter = max(time.Second, time.Until(q.kept[0].expires))
	}
	return full
}

// release gives back a key that has no record.
func (q *quota) release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.keys, q.bytes = q.keys-1, q.bytes-keyBytes
}

// keep counts an admitted key until it expires, and reports whether its outcome fits too. No one
// outcome takes more than a sixteenth of the bytes.
func (q *quota) keep(l config.Limits, size int) (fits bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	size += size / 3 // sealed, it is base64
	if fits = size <= l.MaxIdempotencyBytes/16 && q.bytes+size <= l.MaxIdempotencyBytes; !fits {
		size = 0
	}
	q.bytes += size
	q.kept = append(q.kept, keptRecord{keyBytes + size, time.Now().Add(l.IdempotencyTTL)})
	return fits
}
