package core

import "context"

// requestContext is a context that belongs to one request, with the means to end it.
type requestContext struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Cancelable is [context.WithCancelCause] for a layer that, if it cancels, ends the whole request.
// Such layers share one context, since each further one would cost a small call 2%. Call release
// when the layer's work is done.
func Cancelable(ctx context.Context) (_ context.Context, cancel, release context.CancelCauseFunc) {
	if shared, ok := ctx.(*requestContext); ok {
		return ctx, shared.cancel, func(error) {}
	}
	ctx, cancel = context.WithCancelCause(ctx)
	return &requestContext{ctx, cancel}, cancel, cancel
}
