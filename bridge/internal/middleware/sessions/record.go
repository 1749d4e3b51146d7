package sessions

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	recordVersion  = 1
	maxRecordBytes = 1 << 20
	// maxClientInfo is the size past which only a client's name and version are kept. Icons can be large.
	maxClientInfo = 2 << 10
	// writeTimeout is how long a request waits for its session's record to be written.
	writeTimeout = 2 * time.Second
	// A write that failed is tried again after about a second, and then ever less often.
	firstRetry    = 3
	maxRetryPause = time.Minute
)

// record is what a host's session needs to be taken up again. It is stored under the session's id for as
// long as the session is open, so one that has ended cannot come back.
type record struct {
	Version int `json:"version"`
	// Closed is for a replica that held the session earlier, and may yet serve it.
	Closed bool `json:"closed,omitempty"`
	// Replica is the address of the one that holds it, or "" with no cluster.
	Replica      string          `json:"replica,omitempty"`
	Principal    string          `json:"principal,omitempty"`
	Server       string          `json:"server,omitempty"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	ClientInfo   json.RawMessage `json:"clientInfo,omitempty"`
	// Host is the front's own part.
	Host json.RawMessage `json:"host,omitempty"`
	// Stateful are the servers that have held state for it.
	Stateful []string `json:"stateful,omitempty"`
}

// keeping is a session's side of its record.
type keeping struct {
	// kept says that it should have a record, and stored that one has been written.
	kept, stored atomic.Bool
	resumed      bool

	// writing is held while the record is written, and guards the rest.
	writing sync.Mutex
	record  record
	// host returns the front's part, or is nil while the record has that.
	host func() rawjson.Value
	// lost are the servers whose state ended with an earlier run, and of which no call has been told.
	lost []string
	// failures counts the writes that failed in a row. Retry starts the next.
	failures int
	retry    *time.Timer
}

func keyOf(id string) string { return "session\x00" + id }

// read returns a session's record, or nil if it has none that this release can use.
func (t *Table) read(ctx context.Context, id string) (*record, store.Record, error) {
	stored, err := t.Store.Get(ctx, keyOf(id))
	if err != nil && !errors.Is(err, store.ErrUnreadable) {
		return nil, stored, err
	}
	r := new(record)
	if json.Unmarshal(stored.Value, r) != nil || r.Version != recordVersion {
		r = nil
	}
	return r, stored, nil
}

func (r *record) text() []byte {
	text, _ := json.Marshal(r) //nolint:errchkjson // its JSON was checked on the way in
	return text
}

// replace writes a record's text in place of old, or with nil deletes that. An open session's is written again
// once in each idle timeout.
func (t *Table) replace(ctx context.Context, id string, old store.Record, text []byte, idleTimeout time.Duration) error {
	if text == nil && old.Value == nil {
		return nil
	}
	_, err := t.Store.Swap(ctx, keyOf(id), old, text, 2*idleTimeout+time.Minute)
	return err
}

// isElsewhere reports whether a record, which may be nil, says that another replica holds its session.
func (t *Table) isElsewhere(r *record) bool {
	return r != nil && r.Replica != "" && t.Address != "" && r.Replica != t.Address
}

// Keep stores what an open session of a host needs to be taken up again. Host returns the front's part of
// that. Call it again when that has changed.
func (t *Table) Keep(ctx context.Context, id string, host func() rawjson.Value) {
	s := t.find(id)
	if s == nil {
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.host = host; !s.kept.Swap(true) {
		info := s.ClientInfo
		if len(info) > maxClientInfo {
			info = rawjson.Obj(rawjson.M("name", info.Get("name")), rawjson.M("version", info.Get("version")))
		}
		s.record = record{Principal: s.principal, Server: s.server, Capabilities: []byte(s.Capabilities.JSON), ClientInfo: []byte(info)}
	}
	t.save(ctx, s)
}

// save writes a session's record. If that fails, the session goes on, and the write is tried
// again later. The caller holds s.writing.
func (t *Table) save(ctx context.Context, s *session) {
	if s.Life.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	current, old, err := t.read(ctx, s.id)
	if t.yield(s, current) {
		return
	}
	if s.record.Version, s.record.Replica = recordVersion, t.Address; s.host != nil {
		s.record.Host = []byte(s.host())
	}
	text := s.record.text()
	if len(text) > maxRecordBytes || !t.grow(s, len(text)) {
		t.Log.Warn("an editor's session is too large to outlast a restart: its record passes 1 MiB, or its principal's share of limits.maxSessions",
			"principal", s.principal, "bytes", len(text))
		text = nil
	}
	if err == nil {
		s.stored.Store(true) // a write that fails may have been made
		err = t.replace(ctx, s.id, old, text, s.timeout)
	}
	if s.retry != nil {
		s.retry.Stop()
	}
	if err == nil {
		s.failures = 0
		return
	}
	t.Log.Warn("an editor's session is not stored yet, so it would not outlast a restart; check stateDir or cluster.redis", "error", err)
	pause := core.Backoff(s.failures+firstRetry, min(s.timeout, maxRetryPause))
	s.failures++
	s.retry = time.AfterFunc(pause+rand.N(pause), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if s.Life.Err() == nil {
			t.renew(s)
		}
	})
}

// grow makes a session count for the bytes of its record, and reports whether its principal has room for that.
func (t *Table) grow(s *session, bytes int) bool {
	bound := t.Limits().MaxSessions
	t.mu.Lock()
	defer t.mu.Unlock()
	more := weightOf(bytes) - s.weight
	if more <= 0 || s.Life.Err() != nil {
		return true
	}
	fits := t.shares.Take(s.principal, more, bound)
	if fits {
		s.weight += more
	}
	return fits
}

// yield ends a session that another replica has taken up, and reports whether it did.
func (t *Table) yield(s *session, current *record) bool {
	if current == nil || !current.Closed && !t.isElsewhere(current) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(s, "another replica has taken up the session")
	return true
}

// noteState implements [core.Session.NoteState].
func (t *Table) noteState(ctx context.Context, s *session, server string) (lost bool) {
	if !s.kept.Load() {
		return false
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if i := slices.Index(s.lost, server); i >= 0 {
		s.lost, lost = slices.Delete(s.lost, i, i+1), true
	}
	if !slices.Contains(s.record.Stateful, server) {
		s.record.Stateful = append(s.record.Stateful, server)
		t.save(ctx, s)
	}
	return lost
}

// erase deletes the record of a session that has ended, and tries again for as long as the store
// fails. It closes tried after the first try.
func (t *Table) erase(s *session, tried chan<- struct{}) {
	markTried := sync.OnceFunc(func() { close(tried) })
	defer markTried()
	var backoff core.Retries
	for err := t.eraseOnce(s); err != nil; err = t.eraseOnce(s) {
		t.Log.Warn("a session that has ended is still stored; trying again", "error", err)
		if markTried(); backoff.Wait(t.life) != nil {
			return
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.ending, s.id)
}

// AwaitErased returns an error if a session has ended here and its record could not be deleted, so that a
// restart would bring it back.
func (t *Table) AwaitErased(id string) error {
	ending := func() chan struct{} {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.ending[id]
	}
	if tried := ending(); tried != nil {
		<-tried
	}
	if ending() != nil {
		return core.Errorf(core.StoreUnavailable, "the session has ended, but its record cannot be deleted just now, so a restart could bring it back; close it again")
	}
	return nil
}

func (t *Table) eraseOnce(s *session) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.stored.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	current, old, err := t.read(ctx, s.id)
	if err != nil || current == nil || t.isElsewhere(current) {
		return err
	}
	var closed []byte
	if s.resumed && t.Address != "" {
		closed = (&record{Version: recordVersion, Closed: true}).text()
	}
	return t.replace(ctx, s.id, old, closed, s.timeout)
}
