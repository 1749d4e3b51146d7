package mcpconn

import (
	"context"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// listener takes the notifications that belong to no request.
type listener struct {
	req    *core.Request
	filter mcp.Filter
	// all marks a session's watch, which also takes logs and what the bridge does not know.
	all bool
}

func isChange(method string) bool {
	return method == mcp.NoteResourceUpdated || method == mcp.NoteEventsChanged || slices.Contains(mcp.AllLists.Notices(), method)
}

func (l *listener) wants(method string, params rawjson.Object) bool {
	switch {
	case method == mcp.NoteResourceUpdated:
		// The notice may name a part of the resource that was subscribed to.
		uri := params.Get("uri").Text()
		return slices.ContainsFunc(l.filter.URIs, func(subscribed string) bool {
			rest, ok := strings.CutPrefix(uri, subscribed)
			return ok && (rest == "" || strings.ContainsAny(rest[:1], "/#?") || strings.HasSuffix(subscribed, "/"))
		})
	case isChange(method):
		return l.all || slices.Contains(l.filter.Notices(), method)
	}
	return l.all
}

// broadcast reports whether any listener took the notification.
func (c *conn) broadcast(method string, params rawjson.Object) (taken bool) {
	for l := range c.listeners {
		if l.wants(method, params) {
			l.req.Send(method, params)
			taken = true
		}
	}
	return taken
}

// listen serves a subscription or a session's watch until ctx or the connection ends.
func (c *conn) listen(ctx context.Context, req *core.Request) error {
	l := &listener{req: req, filter: mcp.FilterOf(req.Params)}
	if req.Method == mcp.WatchSession {
		l.filter, l.all = mcp.AllLists, true
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, l)
	}()
	var agreed mcp.Filter
	if c.info.Legacy {
		var err error
		if agreed, err = c.subscribe(ctx, l.filter); err != nil {
			return err
		}
		defer c.unsubscribe(agreed.URIs)
	} else if err := c.listenModern(ctx, l); core.RPCCode(err) != mcp.CodeMethodNotFound {
		return err
	}
	c.mu.Lock()
	req.Send(mcp.NoteAcknowledged, agreed.Params())
	c.listeners[l] = struct{}{}
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return core.Ended(ctx)
	case <-c.life.Done():
		return c.died()
	}
}

func (c *conn) listenModern(ctx context.Context, l *listener) error {
	upstream := l.req.Clone()
	if l.all {
		upstream.Method, upstream.Params = mcp.Listen, l.filter.Params()
	}
	upstream.Notify = func(n core.Notification) {
		l.req.Send(n.Method, n.Params)
		if n.Method == mcp.NoteAcknowledged {
			c.listeners[l] = struct{}{} // for notices with no subscription id; Receive holds the lock
		}
	}
	_, err := c.serveModern(ctx, upstream)
	return err
}
