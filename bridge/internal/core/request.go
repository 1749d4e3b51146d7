package core

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Request is one MCP request: what its caller sent, with the members that the bridge acts
// on taken out of its params, and the [Options] by which it is to be served.
type Request struct {
	// Caller is who sent the request, with its credentials. It is never nil.
	Caller *Caller
	// Server names the server. Empty means all servers for a list, and the only
	// one for a call. Below the router it is always set.
	Server string
	// Merged presents all servers as one: with several configured, a tool or prompt
	// is server__name, and a resource goes to its owner. The router resolves it.
	Merged bool

	// Method is an MCP method or one of the bridge's own.
	Method string
	// Params are the params less _meta, inputResponses and requestState.
	Params rawjson.Object
	// RPCID is the JSON-RPC id that an MCP client gave the request, or nil. It is for traces alone.
	RPCID rawjson.Value
	// OneWay marks a client's notification, which has no result.
	OneWay bool

	// Capabilities are what the caller declared for this request.
	Capabilities mcp.Capabilities
	// ClientInfo is the caller's MCP Implementation, or nil.
	ClientInfo rawjson.Value
	// LogLevel is the least severe level of log that the caller wants; "" for none.
	LogLevel string
	// Progress says that the caller wants progress notifications.
	Progress bool
	// Meta is the rest of _meta. It has no progress token: back ends use their own.
	Meta rawjson.Object
	// Roots is an array of MCP Root objects that the caller offers, or nil.
	Roots rawjson.Value

	// Answers are inputResponses: for each key an MCP result, or {"error": {code,
	// message, data}} from a caller that cannot answer.
	Answers rawjson.Object
	// State is requestState; "" for none.
	State string
	// Abandon gives up the call that State names instead of going on with it.
	// The request then ends with [Cancelled].
	Abandon bool

	Options
}

// Options say how a front or a layer wants a request served. No caller can set them.
type Options struct {
	// Session is the session that Caller.SessionID names. The sessions layer sets it.
	Session *Session
	// Notify, if set, gets the request's notifications, less progress token and
	// subscription id. It is called from any goroutine, never after Handle has
	// returned, and must not block: see [Stream].
	Notify func(Notification)
	// Ask, if set, puts a question to a caller that stays connected, which spares
	// parking the call. [AnswerInPlace] sets it.
	Ask AskFunc
	// Backlog, if set, is what Notify has yet to deliver. [Stream] sets it.
	Backlog *Backlog
	// Paced, set before [Stream], makes a stream of events keep to its reader's pace. Unless PushOnly
	// is set, it then also polls if need be, and outlasts failures.
	Paced, PushOnly bool
	// PollFor is the life of the stream of events that a poll is made for, if any.
	PollFor context.Context

	// Internal marks a request that the bridge makes in order to serve another. No caller
	// sees it, so it is not limited, counted or audited, and its errors suggest no names.
	Internal bool
	// AllowStale lets a cached tool list answer for longer than its lifetime.
	AllowStale bool
	// Unpaged asks for one server's tools in one page, which costs no copy. Another replica still gives pages.
	Unpaged bool
	// Passive makes a listen last for one connection, and not keep that open.
	Passive bool
	// Exclusive keeps other calls from running on its connection meanwhile. The pool sets it.
	Exclusive bool
	// AwaitTurn, if set, waits until the call may run beside those on other connections. Its own connection
	// calls it last before the call, or an answer to it, goes out. The pool sets it.
	AwaitTurn func() error
	// Whole says that a layer above keeps the call's time and has detached it if need be, so that it
	// runs to its end in one piece.
	Whole bool
	// Typed marks a call whose arguments are checked by default: one from a typed front, or whose
	// caller asked for the check.
	Typed bool
	// Lenient has the known mistakes of MCP clients corrected in Answers.
	Lenient bool
	// LaterRound marks a later round of a call whose caller answers in place, which the rate
	// limit has counted already. [AnswerInPlace] sets it.
	LaterRound bool
	// ReplicaLocal says that State, or the task id, came from a [Result] that was ReplicaLocal.
	// The layer that unseals them sets it.
	ReplicaLocal bool
}

// Clone returns a copy of r whose fields can be changed. The JSON in them is never changed.
func (r *Request) Clone() *Request {
	clone := *r
	return &clone
}

// WithParam returns a copy of r with one member of its params set, or removed if value is nil.
func (r *Request) WithParam(name string, value rawjson.Value) *Request {
	clone := r.Clone()
	clone.Params = r.Params.With(name, value)
	return clone
}

// Sibling returns a new request with r's caller, session, server and capabilities.
func (r *Request) Sibling(method string, params ...rawjson.Member) *Request {
	return &Request{
		Caller: r.Caller, Server: r.Server, Merged: r.Merged, Method: method, Params: params,
		Capabilities: r.Capabilities, ClientInfo: r.ClientInfo, Roots: r.Roots, Options: Options{Session: r.Session},
	}
}

// Lookup returns a sibling that is internal, and that a stale list may answer.
func (r *Request) Lookup(method string, params ...rawjson.Member) *Request {
	lookup := r.Sibling(method, params...)
	lookup.Internal, lookup.AllowStale = true, true
	return lookup
}

// LookupCall returns a lookup about a call of r's tool with the given arguments.
func (r *Request) LookupCall(method string, arguments rawjson.Value) *Request {
	return r.Lookup(method, rawjson.M("name", r.Params.Get("name")), rawjson.M("arguments", arguments))
}

// Name returns what the request is about: a tool's or prompt's name, a
// resource's URI or a task's id. It is "" for other methods.
func (r *Request) Name() string { return r.Params.Get(mcp.NameMember(r.Method)).Text() }

// Send passes a notification to the caller, if it listens.
func (r *Request) Send(method string, params rawjson.Object) {
	if r.Notify != nil {
		r.Notify(Notification{Server: r.Server, Method: method, Params: params})
	}
}

// ReservedMeta are the keys of _meta that the bridge writes itself. A caller's own progress
// token could otherwise name another caller's call.
var ReservedMeta = []string{mcp.MetaVersion, mcp.MetaCapabilities, mcp.MetaClientInfo, mcp.MetaLogLevel, mcp.MetaProgressToken}

var modernVersion = rawjson.String(mcp.Modern)

// ModernParams returns r's params as revision [mcp.Modern] writes them. The progress token is
// used if r wants progress, and the client info if r has none.
func (r *Request) ModernParams(progressToken, clientInfo rawjson.Value) rawjson.Object {
	capabilities := r.Capabilities.JSON
	if capabilities == nil {
		capabilities = rawjson.EmptyObject
	}
	if r.ClientInfo.Stated() {
		clientInfo = r.ClientInfo
	}
	meta := append(make(rawjson.Object, 0, len(r.Meta)+len(ReservedMeta)), r.Meta.Without(ReservedMeta...)...)
	meta = append(meta, rawjson.M(mcp.MetaVersion, modernVersion), rawjson.M(mcp.MetaCapabilities, capabilities), rawjson.M(mcp.MetaClientInfo, clientInfo))
	if r.LogLevel != "" {
		meta = append(meta, rawjson.M(mcp.MetaLogLevel, rawjson.String(r.LogLevel)))
	}
	if r.Progress {
		meta = append(meta, rawjson.M(mcp.MetaProgressToken, progressToken))
	}
	if r.Abandon {
		meta = meta.With(mcp.MetaAbandon, rawjson.True)
	}
	params := r.Params.With("_meta", meta.JSON())
	if r.Answers != nil {
		params = params.With("inputResponses", r.Answers.JSON())
	}
	if r.State != "" {
		params = params.With("requestState", rawjson.String(r.State))
	}
	return params
}

// Size returns about how many bytes r takes as text.
func (r *Request) Size() int {
	return r.Params.Size() + r.Meta.Size() + r.Answers.Size() + len(r.State)
}
