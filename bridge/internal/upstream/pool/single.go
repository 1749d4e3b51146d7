package pool

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

const (
	exclusiveWeight = 1 << 30
	// cancelGrace is how long a cancelled call keeps its turn. Its handler may still be
	// running, MCP gives no word when it stops, and this process cannot be replaced.
	cancelGrace = time.Second
)

// everyCapability is what the one process of a server with state single is told, since
// it must serve every caller. A caller is still asked only what it declared.
var everyCapability = core.ParseCapabilities(rawjson.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{}}`))

// claimSingle gives a request the one process: alongside other plain calls, or alone.
func (p *Pool) claimSingle(ctx context.Context, req *core.Request, alone bool) (claim, error) {
	var weight int64
	switch {
	case alone:
		weight = exclusiveWeight
	case core.CanAsk(req.Method):
		weight = 1
	}
	if weight > 0 && p.single.Acquire(ctx, weight) != nil {
		return claim{}, core.Ended(ctx)
	}
	c, err := p.claimShared(ctx, req, core.Capabilities{})
	if err == nil && req.Session != nil {
		if err = p.joinSingle(ctx, req, c.conn); err != nil {
			c.release(false)
		}
	}
	if err != nil {
		p.single.Release(weight)
		return claim{}, err
	}
	sent := c.req.Clone()
	if alone {
		sent.Ask, sent.LogLevel = req.Ask, req.LogLevel
	}
	if weight > 0 && c.conn.Info().Handshake {
		// Each call sets the roots, so that none inherits another caller's.
		if sent.Roots = p.rootsOr(req.Roots); sent.Roots == nil {
			sent.Roots = rawjson.EmptyArray
		}
	}
	return claim{c.conn, sent, func(abandoned bool) {
		c.release(abandoned)
		releaseTurn(p.single, weight, abandoned && c.conn.Life().Err() == nil)
	}}, nil
}

func releaseTurn(turns *semaphore.Weighted, weight int64, abandoned bool) {
	if abandoned {
		time.AfterFunc(cancelGrace, func() { turns.Release(weight) })
		return
	}
	turns.Release(weight)
}
