package pool

import (
	"context"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool/polls"
)

// account is a [polls.Source.Account].
type account struct {
	server string
	key
}

// poll serves a poll. Only readers that the server cannot tell apart share events.
func (p *Pool) poll(ctx context.Context, req *core.Request) (core.Result, error) {
	info, err := p.Discover(ctx, req)
	if err != nil {
		return core.Result{}, err
	}
	r, _ := p.request(req)
	where := place(r, p.server(info)).key
	from := polls.Source{Account: account{p.Name, where}}
	// A process has positions of its own, and another bridge keeps its sessions apart.
	if cfg := p.config(); cfg.URL != "" && !cfg.IsGRPC() {
		from.Account = account{p.Name, key{owner: owner{credentials: r.credentials}}}
		if !info.Stateless {
			from.Session = where
		}
	}
	return p.Polls.Poll(ctx, from, req, func() (core.Result, context.Context, error) {
		result, used, err := p.serve(ctx, req, time.Now())
		if info.Stateless && where.private { // the connection ends with its session, and the position does not
			return result, p.life, err
		}
		return result, used.conn, err
	})
}
