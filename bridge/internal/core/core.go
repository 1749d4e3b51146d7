// Package core is the one interface between the bridge's fronts and its back
// ends: a request in, notifications and one result out, in the shape of MCP
// 2026-07-28, with payloads as raw JSON. Routing, policy, limits, caching and
// telemetry each wrap a [Handler], so every rule holds on every front.
package core

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// Handler serves requests. Handle returns when the request has ended, and ends
// it when ctx does. Its errors are [*Error] values. It may change req's fields,
// so a Request is used once; it never changes the JSON that they point to.
type Handler interface {
	Handle(ctx context.Context, req *Request) (Result, error)
}

// HandlerFunc is a function that is a [Handler].
type HandlerFunc func(ctx context.Context, req *Request) (Result, error)

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, req *Request) (Result, error) { return f(ctx, req) }

// Request is one MCP request, with the members that the bridge acts on taken out
// of its params.
type Request struct {
	// Caller is who sent the request. It is never nil.
	Caller *Caller
	// Session is the session that Caller.SessionID names. Fronts leave it nil.
	Session *Session

	// Server names the server. Empty means all servers for a list, and the only
	// one for a call; the router then fills it in.
	Server string
	// Merged presents all servers as one: with several configured, a tool or prompt
	// is server__name, and a resource goes to its owner. The router resolves it.
	Merged bool

	// Method is an MCP method or one of the bridge's own.
	Method string
	// Params are the params less _meta, inputResponses and requestState.
	Params rawjson.Object
	// OneWay marks a client's notification, which has no result.
	OneWay bool
	// Aside marks a lookup that the bridge makes in order to serve another request. It
	// is not rate-limited, counted or audited, and a cached list may answer it for
	// longer. An aside listen lasts for one connection and does not keep it open.
	Aside bool
	// Typed marks a call from a typed front, whose arguments are checked by default.
	Typed bool

	// Capabilities are what the caller declared for this request.
	Capabilities Capabilities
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
	// Lenient says that Answers come from an MCP client, whose known slips are mended.
	Lenient bool
	// State is requestState; "" for none.
	State string
	// Continued marks a later round of a call whose caller answers in place, which the rate
	// limit has counted already. [AnswerInPlace] sets it.
	Continued bool
	// Abandon gives up the call that State names instead of going on with it.
	// The request then ends with [Cancelled].
	Abandon bool
	// Held says that State, or the task id, came from a [Result] that was Held. The
	// layer that unseals them sets it.
	Held bool

	// Notify, if set, gets the request's notifications, less progress token and
	// subscription id. It is called from any goroutine, never after Handle has
	// returned, and must not block: see [Stream].
	Notify func(Notification)
	// Ask, if set, puts a question to a caller that stays connected, which spares
	// parking the call. [AnswerInPlace] sets it.
	Ask AskFunc
}

// Clone returns a copy of r that can be handled separately.
func (r *Request) Clone() *Request {
	clone := *r
	return &clone
}

// Sibling returns a new request with r's caller, session, server and capabilities.
func (r *Request) Sibling(method string, params ...rawjson.Member) *Request {
	return &Request{
		Caller: r.Caller, Session: r.Session, Server: r.Server, Merged: r.Merged,
		Method: method, Params: params,
		Capabilities: r.Capabilities, ClientInfo: r.ClientInfo, Roots: r.Roots,
	}
}

// Lookup returns a sibling that is an aside.
func (r *Request) Lookup(method string, params ...rawjson.Member) *Request {
	lookup := r.Sibling(method, params...)
	lookup.Aside = true
	return lookup
}

// Name returns what the request is about: a tool's or prompt's name, a
// resource's URI or a task's id. It is "" for other methods.
func (r *Request) Name() string { return r.Params.Get(NameMember(r.Method)).Text() }

// Send passes a notification to the caller, if it listens.
func (r *Request) Send(method string, params rawjson.Object) {
	if r.Notify != nil {
		r.Notify(Notification{Server: r.Server, Method: method, Params: params})
	}
}

// Notification is a message that belongs to a request and comes before its result.
type Notification struct {
	// Server is the server that it is about.
	Server string
	Method string
	Params rawjson.Object
	// Change is set, in place of Params, when Method is [NoteToolsDelta].
	Change *Change
}

// Result is the outcome of a request that did not fail.
type Result struct {
	// Body is the MCP result. A legacy server's has no resultType, which means
	// complete, and no ttlMs or cacheScope.
	Body rawjson.Object
	// List holds the items of a list method. Body then has the other members, among
	// them nextCursor. Back ends leave it nil: the catalog splits their lists.
	List *List
	// Held says that the request state or task in Body lives in this process.
	Held bool
}

// Kinds of result.
const (
	Complete      = "complete"
	InputRequired = "input_required"
	TaskCreated   = "task"
)

// Type returns the result's resultType.
func (r Result) Type() string {
	switch kind := r.Body.Get("resultType"); {
	case !kind.IsString(), kind.Is(Complete):
		return Complete
	default:
		return kind.Text()
	}
}

// JSON returns the whole MCP result of the given method, with its list put back.
func (r Result) JSON(method string) rawjson.Object {
	if r.List == nil {
		return r.Body
	}
	items := make([]rawjson.Value, len(r.List.Items))
	for i, item := range r.List.Items {
		items[i] = item.JSON
	}
	return r.Body.With(ListMember(method), rawjson.Array(items...))
}
