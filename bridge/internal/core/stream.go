package core

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Bounds of what waits for one slow reader. One notification always fits.
const (
	MaxQueued      = 1024
	MaxQueuedBytes = 16 << 20
)

// Stream handles req and passes its notifications to send, in order and from one
// goroutine at a time. Send may block without holding up anyone else, but must
// return when the caller's connection ends. Stream returns after the last send.
//
// A reader that falls behind by more than [MaxQueued] loses the oldest progress and
// logs, and is told how many logs. With nothing left that may be dropped, the request
// ends with [SlowReader]. An error from send cancels the request.
func Stream(ctx context.Context, h Handler, req *Request, send func(Notification) error) (Result, error) {
	return Converse(ctx, h, req.Clone(), send, nil)
}

// Converse is [Stream] and, unless ask is nil, [AnswerInPlace], for a front whose request is its own to change.
func Converse(ctx context.Context, h Handler, own *Request, send func(Notification) error, ask AskFunc) (Result, error) {
	q := &queue{send: send, most: MaxQueued}
	if own.Method == mcp.StreamEvents {
		q.most = MaxBacklog
	}
	return q.serve(ctx, h, own, ask)
}

func (q *queue) serve(ctx context.Context, h Handler, own *Request, ask AskFunc) (result Result, err error) {
	ctx, cancel, release := Cancelable(ctx)
	defer release(nil)
	q.fail, own.Notify = cancel, q.push
	if ask != nil {
		result, err = answerInPlace(ctx, h, own, ask)
	} else {
		result, err = h.Handle(ctx, own)
	}
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.drained.Wait()
	return result, err
}

// queue has a goroutine only while it is not empty, so an idle stream costs none.
type queue struct {
	send    func(Notification) error
	most    int
	fail    context.CancelCauseFunc
	drained sync.WaitGroup

	mu       sync.Mutex
	waiting  []Notification
	bytes    int
	lostLogs int
	draining bool
	closed   bool
}

func (q *queue) push(n Notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.waiting = append(q.waiting, n)
	q.bytes += n.Params.Size()
	for len(q.waiting) > q.most || q.bytes > MaxQueuedBytes && len(q.waiting) > 1 {
		i := slices.IndexFunc(q.waiting, func(n Notification) bool { return n.Method == mcp.NoteProgress || n.Method == mcp.NoteLog })
		if i < 0 {
			q.stop(Errorf(SlowReader, "the caller fell %d notifications behind; open the stream again", len(q.waiting)))
			return
		}
		if q.remove(i).Method == mcp.NoteLog {
			q.lostLogs++
		}
	}
	if !q.draining {
		q.draining = true
		q.drained.Go(q.drain)
	}
}

func (q *queue) remove(i int) Notification {
	n := q.waiting[i]
	q.bytes -= n.Params.Size()
	if i == 0 {
		q.waiting[0] = Notification{}
		q.waiting = q.waiting[1:]
	} else {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return n
}

func (q *queue) stop(cause error) {
	q.closed, q.waiting, q.lostLogs = true, nil, 0
	q.fail(cause)
}

func (q *queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		var n Notification
		if q.lostLogs > 0 {
			n, q.lostLogs = lostLogs(q.waiting[0].Server, q.lostLogs), 0
		} else {
			n = q.remove(0)
		}
		q.mu.Unlock()
		err := q.sendOne(n)
		q.mu.Lock()
		if err != nil {
			q.stop(Errorf(Cancelled, "the caller's stream ended: %v", err))
		}
	}
	q.waiting, q.draining = nil, false
}

func (q *queue) sendOne(n Notification) (err error) {
	defer Recover(slog.Default(), &err)
	return q.send(n)
}

func lostLogs(server string, count int) Notification {
	return Notification{Server: server, Method: mcp.NoteLog, Params: rawjson.Object{
		rawjson.M("level", rawjson.String("warning")),
		rawjson.M("logger", rawjson.String("mcp-grpc")),
		rawjson.M("data", rawjson.String(fmt.Sprintf("%d log messages were dropped because the caller read too slowly", count))),
	}}
}
