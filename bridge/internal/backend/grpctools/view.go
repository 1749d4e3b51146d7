package grpctools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/descriptors"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// lookupTimeout bounds the reflection that a call waits for.
	lookupTimeout = 2 * time.Second
	// listTimeout bounds the reflection that a list waits for, once the methods are known.
	listTimeout = time.Second
	// maxLookups bounds the types that one call looks for.
	maxLookups = 16
)

// view is the version of the service that one connection saw last.
type view struct {
	// turn is held while the descriptors are read.
	turn chan struct{}
	last atomic.Pointer[reading]
	// tried is when the last reading began, whatever came of it.
	tried atomic.Pointer[time.Time]
}

type reading struct {
	*mapping
	began time.Time
	// changes is that of the server's mappings, at the time.
	changes int64
	// version counts the changes to the connection's own tool list.
	version int
}

func (c *conn) list(ctx context.Context, req *core.Request) (rawjson.Object, error) {
	r, err := c.refreshOrLast(ctx, req)
	if err != nil {
		return nil, err
	}
	return complete(rawjson.M("tools", r.list), rawjson.M("ttlMs", rawjson.Int(c.config.PollInterval.Milliseconds()))), r.err
}

// refreshOrLast returns the last reading if reflection has to wait, as it does while calls take all of the
// service's streams or threads. A listen then announces any change.
func (c *conn) refreshOrLast(ctx context.Context, req *core.Request) (*reading, error) {
	if c.view.last.Load() == nil || len(c.config.Descriptors) > 0 {
		return c.refresh(ctx, req)
	}
	bounded, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	deadline, _ := bounded.Deadline()
	r, err := c.refresh(bounded, req)
	if err == nil || ctx.Err() != nil || time.Now().Before(deadline) {
		return r, err
	}
	last := c.view.last.Load()
	c.view.tried.Store(&last.began) // so that a listen, which waits longer, does not skip its own try
	return last, nil
}

// refresh reads the descriptors again. Those who ask during one reading share the next.
func (c *conn) refresh(ctx context.Context, req *core.Request) (*reading, error) {
	asked := time.Now()
	select {
	case c.view.turn <- struct{}{}:
		defer func() { <-c.view.turn }()
	case <-ctx.Done():
		return nil, core.Ended(ctx)
	}
	last := c.view.last.Load()
	if last != nil && last.began.After(asked) {
		return last, nil
	}
	r := &reading{began: time.Now()}
	c.view.tried.Store(&r.began)
	source, err := c.source(ctx, req)
	if err == nil {
		r.mapping, r.changes, err = c.mappings.of(ctx, source)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, core.Ended(ctx)
	case err != nil:
		return nil, core.Errorf(core.ServerUnavailable, "%v", err)
	case last == nil:
	case last.mapping == r.mapping, bytes.Equal(last.list, r.list):
		r.version = last.version
	default:
		r.version = last.version + 1
	}
	c.view.last.Store(r)
	return r, nil
}

// current reads the descriptors again if forced, if another connection has seen them change, or
// if that was last tried pollInterval ago. What was known will do if it fails.
func (c *conn) current(ctx context.Context, req *core.Request, timeout time.Duration, force bool) *reading {
	last := c.view.last.Load()
	if !force && last.changes == c.mappings.changes.Load() && time.Since(*c.view.tried.Load()) < c.config.PollInterval {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r, err := c.refresh(ctx, req)
	if err != nil {
		c.log.Debug("the descriptors could not be read again", "error", err)
		return last
	}
	return r
}

func (c *conn) source(ctx context.Context, req *core.Request) (descriptors.Source, error) {
	if len(c.config.Descriptors) > 0 {
		source, err := descriptors.FromPaths(c.config.Descriptors, c.config.Methods)
		if err != nil {
			return source, fmt.Errorf("descriptors: %w", err)
		}
		return source, nil
	}
	source, err := c.reflect(ctx, req, func(services []string) []string { return descriptors.Wanted(services, c.config.Methods) })
	const useFiles = "give its .proto files or a descriptor set with --descriptors PATH (descriptors in a config)"
	switch s, isStatus := status.FromError(err); {
	case errors.Is(err, descriptors.ErrNoReflection):
		return source, fmt.Errorf("%w; %s", err, useFiles)
	case err == nil, !isStatus:
		return source, err
	case s.Code() == codes.Unavailable:
		return source, c.notSent(ctx, err)
	default:
		return source, fmt.Errorf("reflection failed with %s: %s; check the credentials, or %s", codeName(s.Code()), s.Message(), useFiles)
	}
}

// reflect fetches the symbols that pick returns, given the server's services.
func (c *conn) reflect(ctx context.Context, req *core.Request, pick func(services []string) []string) (source descriptors.Source, err error) {
	ctx, header, err := c.outgoing(ctx, req, "")
	if err != nil {
		return source, err
	}
	err = persist(ctx, func(ctx context.Context, answered func()) error {
		reflection, err := descriptors.Reflect(ctx, c.channel)
		if err != nil {
			return err
		}
		answered()
		if source, err = reflection.Source(pick(reflection.ServiceNames)...); err == nil {
			reflection.Close()
		}
		return err
	})
	err = hideToken(err, header)
	if refusal := c.refusal(ctx, err, header); refusal != nil {
		return source, refusal
	}
	return source, err
}

// Fetch implements [descriptors.Fetcher]. It looks for a type that no method imports, as the
// details of a status often are, in the other files given or else by reflection.
func (t *toolCall) Fetch(name protoreflect.FullName) protoreflect.MessageType {
	found, asked := t.mapping.fetched.Get(name)
	if asked || t.lookups == maxLookups {
		return found
	}
	t.lookups++
	found, err := t.lookUp(name)
	if err != nil {
		t.lookups = maxLookups // the next would fail too
		return nil
	}
	t.mapping.fetched.Add(name, found)
	return found
}

func (t *toolCall) lookUp(name protoreflect.FullName) (protoreflect.MessageType, error) {
	if len(t.config.Descriptors) > 0 {
		return t.mapping.set.Compile(t.ctx, name), t.ctx.Err()
	}
	ctx, cancel := context.WithTimeout(t.ctx, lookupTimeout)
	defer cancel()
	source, err := t.reflect(ctx, t.req, func([]string) []string { return []string{string(name)} })
	if err != nil {
		return nil, err
	}
	set, err := source.Load(ctx)
	if err != nil {
		return nil, err
	}
	return set.Message(name), nil
}
