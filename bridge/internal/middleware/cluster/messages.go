package cluster

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// greeting shows that the owner could open the ticket.
type greeting struct{}

func (*greeting) fields(*codec) {}

// request is a waist request, less its functions and what lower layers set.
type request struct {
	core.Request
	listens bool
}

func (r *request) fields(c *codec) {
	optional(c, &r.Caller, caller)
	for _, v := range []*string{&r.Server, &r.Method, &r.LogLevel, &r.State} {
		text(c, v)
	}
	for _, v := range []*bool{&r.Merged, &r.OneWay, &r.Internal, &r.Typed, &r.Progress, &r.Lenient, &r.LaterRound, &r.Abandon, &r.listens} {
		flag(c, v)
	}
	for _, v := range []*rawjson.Object{&r.Params, &r.Meta, &r.Answers} {
		object(c, v)
	}
	blob(c, &r.ClientInfo)
	blob(c, &r.Roots)
	can := &r.Capabilities
	blob(c, &can.JSON)
	text(c, &can.Key)
	for _, v := range []*bool{&can.Form, &can.URL, &can.Sampling, &can.SamplingTools, &can.Roots, &can.Tasks, &can.Extended} {
		flag(c, v)
	}
}

// reply is a notification or, if it has none, the outcome.
type reply struct {
	note   *core.Notification
	result core.Result
	err    *core.Error
	// server and name are what the router made of the request's, which telemetry reports.
	server, name string
}

func (r *reply) fields(c *codec) {
	optional(c, &r.note, notification)
	object(c, &r.result.Body)
	optional(c, &r.result.List, func(c *codec, l *core.List) {
		list(c, &l.Items, item)
		list(c, &l.Missing, missing)
		text(c, &l.Revision)
	})
	flag(c, &r.result.ReplicaLocal)
	optional(c, &r.err, failure)
	text(c, &r.server)
	text(c, &r.name)
}

// httpRequest is a tunnelled request.
type httpRequest struct {
	caller      *core.Caller
	method, uri string
	header      http.Header
	body        []byte
}

func (r *httpRequest) fields(c *codec) {
	optional(c, &r.caller, caller)
	text(c, &r.method)
	text(c, &r.uri)
	table(c, &r.header, texts)
	blob(c, &r.body)
}

// httpPart is a piece of a tunnelled response. The first has the status and the header.
type httpPart struct {
	status      int
	header      http.Header
	body        []byte
	flush, last bool
}

func (p *httpPart) fields(c *codec) {
	number(c, &p.status)
	table(c, &p.header, texts)
	blob(c, &p.body)
	flag(c, &p.flush)
	flag(c, &p.last)
}

func texts(c *codec, v *[]string) { list(c, v, text) }

func object(c *codec, o *rawjson.Object) {
	list(c, o, func(c *codec, m *rawjson.Member) {
		text(c, &m.Name)
		blob(c, &m.Value)
	})
}

func caller(c *codec, who *core.Caller) {
	text(c, &who.Principal)
	text(c, &who.SessionID)
	text(c, &who.Front)
	table(c, &who.Header, texts)
	var claims []byte
	if who.Claims != nil {
		claims, _ = json.Marshal(who.Claims) // they were read from JSON
	}
	if blob(c, &claims); c.reading && claims != nil {
		decoder := json.NewDecoder(bytes.NewReader(claims))
		decoder.UseNumber() // as the edge reads them
		if decoder.Decode(&who.Claims) != nil {
			c.fail()
		}
	}
}

func notification(c *codec, n *core.Notification) {
	text(c, &n.Server)
	text(c, &n.Method)
	object(c, &n.Params)
	optional(c, &n.Change, func(c *codec, change *core.Change) {
		flag(c, &change.Snapshot)
		list(c, &change.Added, item)
		list(c, &change.Changed, item)
		list(c, &change.Removed, item)
		flag(c, &change.More)
		text(c, &change.Revision)
		list(c, &change.Missing, missing)
	})
}

func item(c *codec, i *core.Item) {
	text(c, &i.Server)
	text(c, &i.Name)
	blob(c, &i.JSON)
	number(c, &i.Hash[0])
	number(c, &i.Hash[1])
}

func missing(c *codec, m *core.Missing) {
	text(c, &m.Server)
	optional(c, &m.Err, failure)
}

func failure(c *codec, e *core.Error) {
	text(c, &e.Reason)
	text(c, &e.Message)
	text(c, &e.Server)
	flag(c, &e.MayHaveRun)
	optional(c, &e.RPC, func(c *codec, rpc *core.RPCError) {
		number(c, &rpc.Code)
		text(c, &rpc.Message)
		blob(c, &rpc.Data)
		text(c, &rpc.Revision)
	})
	list(c, &e.Violations, func(c *codec, v *core.Violation) {
		text(c, &v.Field)
		text(c, &v.Description)
	})
	texts(c, &e.Suggestions)
	number(c, &e.RetryAfter)
}
