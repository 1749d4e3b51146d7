package pool

import (
	"context"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// account is equal for requests that a server cannot tell apart.
type account struct {
	server string
	key
}

// poll serves a poll that has no cursor. Only readers that share a connection anyway share events.
func (p *Pool) poll(ctx context.Context, req *core.Request) (core.Result, error) {
	info, err := p.Discover(ctx, req)
	if err != nil {
		return core.Result{}, err
	}
	r, _ := p.request(req)
	where := account{p.Name, place(r, p.server(info)).key}
	return p.Polls.Poll(ctx, where, req, func() (core.Result, context.Context, error) {
		result, used, err := p.serve(ctx, req, time.Now())
		return result, used.conn, err
	})
}
