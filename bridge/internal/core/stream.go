package core

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// Stream handles req and passes its notifications to send, in order and from one
// goroutine at a time. Send may block without holding up anyone else, but must
// return when the caller's connection ends. Stream returns after the last send.
//
// A reader that falls behind by more than [MaxQueued], or its share of the [QueueBudget], loses
// the oldest progress and logs, and is told how many logs. With nothing left that may be dropped,
// the request ends with [SlowReader]. An error from send cancels the request.
func Stream(ctx context.Context, h Handler, req *Request, send func(Notification) error) (Result, error) {
	return Converse(ctx, h, req.Clone(), send, nil)
}

// Converse is [Stream] and, unless ask is nil, [AnswerInPlace], for a front whose request is its own to change.
func Converse(ctx context.Context, h Handler, own *Request, send func(Notification) error, ask AskFunc) (Result, error) {
	ctx, cancel, release := Cancelable(ctx)
	defer release(nil)
	b := &Backlog{send: send, most: MaxQueued, fail: cancel}
	defer b.finish()
	if own.Method == mcp.StreamEvents {
		b.most = MaxQueuedEvents
	}
	if own.Paced {
		b.sent = make(chan struct{}, 1)
	}
	own.Backlog, own.Notify = b, b.push
	if ask != nil {
		return answerInPlace(ctx, h, own, ask)
	}
	return h.Handle(ctx, own)
}
