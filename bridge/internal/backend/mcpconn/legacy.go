package mcpconn

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	newestLegacy = "2025-11-25"
	initialize   = "initialize"

	// A server asks for roots and applies them in its own time, and says nothing when
	// it has. The next call waits rootsAsked for the question and rootsApplied more.
	rootsAsked   = 250 * time.Millisecond
	rootsApplied = 100 * time.Millisecond
)

// legacyState is what a legacy server keeps for a connection, and a modern request carries.
type legacyState struct {
	// turn is held while the state is being changed on the server.
	turn       chan struct{}
	level      string
	subscribed map[string]int

	roots     atomic.Pointer[rawjson.Value]
	rootsSent chan struct{}
	// changingRoots says that the server may not have applied them yet.
	changingRoots atomic.Bool

	capabilities rawjson.Value
	hasTasks     bool
}

func (s *legacyState) init(roots rawjson.Value) {
	s.turn, s.rootsSent, s.subscribed = make(chan struct{}, 1), make(chan struct{}, 1), map[string]int{}
	s.roots.Store(&roots)
}

func (s *legacyState) lock(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return core.Ended(ctx)
	}
}

func (s *legacyState) unlock() { <-s.turn }

func (c *conn) declaresRoots() bool { return c.opts.Roots != nil || c.opts.Capabilities.Roots }

func (c *conn) initialize(ctx context.Context, revision string) (rawjson.Object, error) {
	capabilities := rawjson.Value(c.opts.Capabilities.Key).Object()
	if c.declaresRoots() {
		capabilities = capabilities.With("roots", rawjson.Value(`{"listChanged":true}`))
	}
	result, err := c.call(ctx, initialize,
		rawjson.M("protocolVersion", rawjson.String(revision)),
		rawjson.M("capabilities", capabilities.JSON()),
		rawjson.M("clientInfo", or(c.opts.ClientInfo, version.Implementation())))
	if core.RPCCode(err) != 0 {
		err = fmt.Errorf("it refused %s: %w", initialize, err)
	}
	return result, err
}

// becomeLegacy finishes the handshake, and restates its result as a discovery.
func (c *conn) becomeLegacy(ctx context.Context, result rawjson.Object, pinned string) error {
	revision := result.Get("protocolVersion").Text()
	switch {
	case revision == "":
		return core.Errorf(core.BadServerReply, "its answer to %s has no protocolVersion", initialize)
	case pinned != "" && revision != pinned:
		return core.Errorf(core.Unsupported, "revision %s is pinned, but it answered with %.40q", pinned, revision)
	}
	capabilities := or(result.Get("capabilities"), rawjson.EmptyObject)
	c.legacy.capabilities = capabilities
	if c.legacy.hasTasks = capabilities.Get("tasks", "requests", "tools", "call").Stated(); c.legacy.hasTasks {
		extensions := capabilities.Get("extensions").Object().With(mcp.ExtensionTasks, rawjson.EmptyObject)
		capabilities = capabilities.Object().With("extensions", extensions.JSON()).JSON()
	}
	discovery := result.Without("protocolVersion", "serverInfo").
		With("supportedVersions", rawjson.Strings([]string{revision})).
		With("capabilities", capabilities).
		With("_meta", result.Get("_meta").Object().With(mcp.MetaServerInfo, result.Get("serverInfo")).OrNil())
	c.mu.Lock()
	c.describe(revision, discovery, true)
	c.mu.Unlock()
	if err := c.transport.Send(ctx, &jsonrpc.Message{Method: "notifications/initialized"}, nil); err != nil {
		return err
	}
	if len(c.opts.Roots) > len(rawjson.EmptyArray) {
		return c.awaitRoots(ctx)
	}
	return nil
}

func (c *conn) awaitRoots(ctx context.Context) error {
	select {
	case <-c.legacy.rootsSent:
		return core.Sleep(ctx, rootsApplied)
	case <-time.After(rootsAsked):
		return nil
	}
}

// serveLegacy serves a modern request on a legacy connection.
func (c *conn) serveLegacy(ctx context.Context, req *core.Request, becameTask func()) (rawjson.Object, error) {
	switch {
	case req.Method == mcp.Discover:
		return c.call(ctx, "ping")
	case mcp.NameMember(req.Method) == "taskId":
		return nil, core.Errorf(core.TaskNotFound, "the server has no such task")
	case req.State != "": // going on would run the tool a second time
		return nil, core.Errorf(core.InvalidRequestState, "this server's questions are answered together with the request_state that came with them")
	}
	if err := c.align(ctx, req); err != nil {
		return nil, err
	}
	for round := range core.MaxRounds {
		result, err := c.legacyCall(ctx, req, becameTask)
		if err != nil && round > 0 {
			err = core.AfterStart(err)
		}
		if core.RPCCode(err) != mcp.CodeURLRequired {
			return result, err
		}
		if err = c.visitURLs(ctx, req, core.AsError(err)); err != nil {
			return nil, err
		}
	}
	return nil, core.Errorf(core.BadServerReply, "the server asked for a visit to a URL more than %d times", core.MaxRounds).Ran()
}

func (c *conn) legacyCall(ctx context.Context, req *core.Request, becameTask func()) (rawjson.Object, error) {
	asTask := req.Method == mcp.CallTool && c.legacy.hasTasks && c.runsAsTask(ctx, req)
	x := c.begin(req)
	meta := req.Meta.Without(core.ReservedMeta...)
	if req.Progress {
		meta = meta.With(mcp.MetaProgressToken, rawjson.Int(x.id))
	}
	params := req.Params.With("_meta", meta.OrNil())
	if asTask {
		return c.callAsTask(ctx, x, params, becameTask)
	}
	return c.roundTrip(ctx, x, req.Method, params)
}

// align brings the connection's log level and roots in line with a request's.
func (c *conn) align(ctx context.Context, req *core.Request) error {
	s, roots := &c.legacy, req.Roots
	if roots == nil && c.turns != nil && c.opts.Session == nil && mcp.CanAsk(req.Method) {
		roots = or(c.opts.Roots, rawjson.EmptyArray) // so that no call inherits another's
	}
	inLine := func() bool {
		return roots == nil || !c.declaresRoots() || bytes.Equal(roots, or(*s.roots.Load(), rawjson.EmptyArray))
	}
	if req.LogLevel == "" && inLine() && !s.changingRoots.Load() {
		return nil
	}
	if err := s.lock(ctx); err != nil {
		return err
	}
	defer s.unlock()
	// The level only ever gets more verbose: calls may overlap, and each filters its own.
	if req.LogLevel != "" && (s.level == "" || !mcp.WantsLog(s.level, req.LogLevel)) && s.capabilities.Get("logging").Stated() {
		_, err := c.call(ctx, "logging/setLevel", rawjson.M("level", rawjson.String(req.LogLevel)))
		if err != nil && core.RPCCode(err) == 0 {
			return core.BeforeStart(err)
		}
		s.level = req.LogLevel
	}
	if inLine() {
		return nil
	}
	s.changingRoots.Store(true)
	defer s.changingRoots.Store(false)
	s.roots.Store(new(roots))
	select {
	case <-s.rootsSent:
	default:
	}
	if err := c.transport.Send(ctx, &jsonrpc.Message{Method: mcp.NoteRootsChanged}, nil); err != nil {
		return core.BeforeStart(err)
	}
	return c.awaitRoots(ctx)
}

// subscribe makes sure that the server reports on a filter's resources, and returns
// as much of the filter as the server can honour.
func (c *conn) subscribe(ctx context.Context, wanted mcp.Filter) (mcp.Filter, error) {
	s := &c.legacy
	announces := func(feature string) bool {
		return s.capabilities.Get(feature).Stated() && string(s.capabilities.Get(feature, "listChanged")) != "false"
	}
	agreed := mcp.Filter{
		Tools:     wanted.Tools && announces("tools"),
		Prompts:   wanted.Prompts && announces("prompts"),
		Resources: wanted.Resources && announces("resources"),
		Events:    wanted.Events && (announces(mcp.CapabilityEvents) || s.capabilities.Get("extensions", mcp.ExtensionEvents, "listChanged").IsTrue()),
	}
	for _, uri := range wanted.URIs {
		err := c.countSubscriber(ctx, uri, +1, "resources/subscribe")
		switch {
		case err == nil:
			agreed.URIs = append(agreed.URIs, uri)
		case core.RPCCode(err) == 0: // a refusal only leaves the resource out
			c.unsubscribe(agreed.URIs)
			return agreed, err
		}
	}
	return agreed, nil
}

func (c *conn) unsubscribe(uris []string) {
	ctx, cancel := context.WithTimeout(c.life, flushTimeout)
	defer cancel()
	for _, uri := range uris {
		_ = c.countSubscriber(ctx, uri, -1, "resources/unsubscribe") // at worst, notices that nobody takes
	}
}

// countSubscriber tells the server of a resource's first and last subscriber.
func (c *conn) countSubscriber(ctx context.Context, uri string, change int, method string) (err error) {
	s := &c.legacy
	if err := s.lock(ctx); err != nil {
		return err
	}
	defer s.unlock()
	before := s.subscribed[uri]
	if before == 0 || before+change == 0 {
		if _, err = c.call(ctx, method, rawjson.M("uri", rawjson.String(uri))); err != nil && change > 0 {
			return err
		}
	}
	if s.subscribed[uri] += change; s.subscribed[uri] == 0 {
		delete(s.subscribed, uri)
	}
	return err
}
