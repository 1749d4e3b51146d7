// Package mcpserver serves MCP clients of every revision: on stdio, on a gRPC stream and on
// HTTP. It holds the one adapter that lets a legacy client talk to something modern.
package mcpserver

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Options describe the front.
type Options struct {
	Handler core.Handler
	// Admit and Sealer are needed on gRPC and HTTP only.
	Admit           core.Admit
	Sealer          *seal.Sealer
	MaxMessageBytes int
	// Budget, if set, counts the messages of streams.
	Budget *budget.Budget
	// Calls, if set, holds the tasks of legacy clients.
	Calls *call.Table
	// Sessions, if set, lets those of legacy clients on HTTP be taken up again.
	Sessions Sessions
	// Draining, if set, ends when streams should, as soon as their calls have.
	Draining context.Context
}

// Front serves MCP clients.
type Front struct {
	Options
	headers headerCache

	mu sync.Mutex
	// clients are the legacy clients on HTTP, by session id.
	clients map[string]*httpClient
	// streams are the HTTP+SSE clients' streams, by id.
	streams      map[string]*sseStream
	streamShares fair.Shares
}

// New returns a Front.
func New(opts Options) *Front {
	if opts.Draining == nil {
		opts.Draining = context.Background()
	}
	if opts.Budget == nil {
		opts.Budget = budget.New(math.MaxInt, opts.MaxMessageBytes)
	}
	if opts.Calls == nil {
		opts.Calls = call.NewTable(nil, opts.Budget, slog.Default())
	}
	return &Front{Options: opts, clients: map[string]*httpClient{}, streams: map[string]*sseStream{}}
}

// sink writes one message to a client. It may block, and is safe for concurrent use.
type sink func(*jsonrpc.Message) error

// target is who is calling, and which server; "" is all of them as one.
type target struct {
	caller *core.Caller
	server string
}

func (t target) request(method string, params ...rawjson.Member) *core.Request {
	return &core.Request{Caller: t.caller, Server: t.server, Merged: t.server == "", Method: method, Params: params}
}

// translate turns a client's message into a request, and returns its progress token.
// What a modern client states in _meta is left to the caller.
func (t target) translate(m *jsonrpc.Message, meta rawjson.Object) (*core.Request, rawjson.Value, error) {
	if mcp.IsOwn(m.Method) {
		return nil, nil, core.Errorf(core.Unsupported, "there is no method %.100q", m.Method)
	}
	req := t.request(m.Method, m.Params.Without("_meta", "inputResponses", "requestState")...)
	isNull := func(member rawjson.Member) bool {
		return !member.Value.Stated() && !slices.Contains(mcp.Of(m.Method).Nullable, member.Name)
	}
	if mcp.IsKnown(m.Method) && slices.ContainsFunc(req.Params, isNull) {
		req.Params = slices.DeleteFunc(slices.Clone(req.Params), isNull)
	}
	token := meta.Get(mcp.MetaProgressToken)
	req.RPCID, req.OneWay, req.Progress = m.ID, m.ID == nil, token.Stated()
	req.Meta = meta.Without(core.ReservedMeta...)
	return req, token, nil
}

// notification puts a notification in a client's terms.
func notification(n core.Notification, progressToken, subscription rawjson.Value) *jsonrpc.Message {
	params := n.Params
	switch {
	case n.Method == mcp.NoteProgress:
		params = params.With(mcp.MetaProgressToken, progressToken)
	case subscription != nil:
		params = withMeta(params, mcp.MetaSubscriptionID, subscription)
	}
	return &jsonrpc.Message{Method: n.Method, Params: params}
}

// withMeta returns an object with one key of its _meta set, or removed if value is nil.
func withMeta(object rawjson.Object, key string, value rawjson.Value) rawjson.Object {
	return object.With("_meta", object.Get("_meta").Object().With(key, value).OrNil())
}

// protocolError is an error about a message itself, with the JSON-RPC code for it.
func protocolError(code int64, message string, data ...rawjson.Member) *core.Error {
	e := core.Errorf(core.InvalidRequest, "%s", message)
	e.RPC = &core.RPCError{Code: code, Message: message, Data: rawjson.Object(data).OrNil()}
	return e
}

// refusal is the response to a message that was not passed on. An id that is not known is
// left out, since no revision's schema allows null.
func refusal(id rawjson.Value, err error) *jsonrpc.Message {
	return &jsonrpc.Message{ID: id, Error: core.AsError(err).RPCError().JSON()}
}
