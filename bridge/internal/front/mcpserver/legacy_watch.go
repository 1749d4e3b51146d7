package mcpserver

import (
	"context"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// sendIdle sends what belongs to no request, if the client has a stream for it.
func (c *legacyClient) sendIdle(m *jsonrpc.Message) error {
	c.mu.Lock()
	idle := c.idle
	c.mu.Unlock()
	if idle == nil {
		return core.Errorf(core.Cancelled, "the client has no open stream; it must accept text/event-stream, or keep a GET open")
	}
	return idle(m)
}

func (c *legacyClient) setIdle(out sink) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = out
}

// watch passes on what belongs to no request, until ctx ends. It calls begun once the watch
// is in place. A later watch reports the lists that may have changed meanwhile.
func (c *legacyClient) watch(ctx context.Context, t target, begun func()) error {
	again := c.watched.Swap(true)
	// spared says that the client had its tools when the watch began, and has not been told of them since.
	spared := false
	_, err := core.Stream(ctx, c.h, t.request(mcp.WatchSession), func(n core.Notification) error {
		c.mu.Lock()
		level := c.logLevel
		c.mu.Unlock()
		switch {
		case n.Method == mcp.NoteAcknowledged:
			begun()
			c.tellMissed()
			if again {
				changed := mcp.FilterOf(n.Params)
				spared = changed.Tools && c.knowsTools(ctx, t)
				changed.Tools = changed.Tools && !spared
				for _, method := range changed.Notices() {
					if err := c.sendIdle(&jsonrpc.Message{Method: method}); err != nil {
						return err
					}
				}
			}
		case n.Method == mcp.NoteToolsChanged && spared: // a server that was slow to start is news only to the watch
			if spared = c.knowsTools(ctx, t); !spared {
				return c.sendIdle(notification(n, nil, nil))
			}
		case n.Method != mcp.NoteLog || level == "" || mcp.WantsLog(level, n.Params.Get("level").Text()):
			return c.sendIdle(notification(n, nil, nil))
		}
		return nil
	})
	return err
}

// subscribe holds a subscription to one resource for as long as the client wants it.
func (c *legacyClient) subscribe(ctx context.Context, t target, uri string) error {
	if uri == "" {
		return protocolError(mcp.CodeInvalidParams, "uri is required")
	}
	outcome, forget, err := c.startSubscription(t, uri, false)
	if outcome == nil {
		return err
	}
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = core.Ended(ctx)
	}
	if err != nil {
		forget()
	}
	return err
}

// startSubscription returns where the server's answer comes, or nil if the client has that subscription already.
// Once the client has been promised the subscription, a failure that may pass does not end it.
func (c *legacyClient) startSubscription(t target, uri string, promised bool) (_ <-chan error, forget func(), _ error) {
	outcome := make(chan error, 2)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subscriptions[uri] != nil {
		return nil, nil, nil
	}
	if len(c.subscriptions) >= mcp.MaxSubscriptions {
		return nil, nil, core.Errorf(core.TooManyCalls, "the client has %d subscriptions", mcp.MaxSubscriptions)
	}
	listening, stop := context.WithCancel(c.life)
	c.subscriptions[uri] = stop
	forget = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if listening.Err() == nil { // or else the entry may be a later subscription's
			stop()
			delete(c.subscriptions, uri)
		}
	}
	listen := func() error {
		_, err := core.Stream(listening, c.h, t.request(mcp.Listen, mcp.Filter{URIs: []string{uri}}.Params()...), func(n core.Notification) error {
			switch {
			case n.Method != mcp.NoteAcknowledged:
				_ = c.sendIdle(notification(n, nil, nil)) // with no stream open, nobody is told
			case promised:
				c.tellMissed(uri)
			case len(mcp.FilterOf(n.Params).URIs) == 0:
				outcome <- protocolError(mcp.CodeInvalidParams, "the server does not offer a subscription to this resource")
			default:
				promised = true
				outcome <- nil
			}
			return nil
		})
		return err
	}
	err := c.spawn(func() {
		var backoff core.Retries
		err := listen()
		for promised && core.MayPass(err) && backoff.Wait(listening) == nil {
			err = listen()
		}
		forget()
		outcome <- err
	})
	if err != nil {
		return nil, nil, err
	}
	return outcome, forget, nil
}

// tellMissed says that resources may have changed while nobody listened. With no stream open, it waits for the next.
func (c *legacyClient) tellMissed(uris ...string) {
	c.mu.Lock()
	for _, uri := range uris {
		if !slices.Contains(c.missed, uri) {
			c.missed = append(c.missed, uri)
		}
	}
	var due mcp.Filter
	if c.idle != nil {
		due.URIs, c.missed = c.missed, nil
	}
	c.mu.Unlock()
	due.Announce(func(method string, params rawjson.Object) {
		_ = c.sendIdle(&jsonrpc.Message{Method: method, Params: params}) // the watch notices a stream that has ended
	})
}

func (c *legacyClient) unsubscribe(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.subscriptions[uri]; stop != nil {
		stop()
		delete(c.subscriptions, uri)
	}
	c.missed = slices.DeleteFunc(c.missed, func(missed string) bool { return missed == uri })
}
