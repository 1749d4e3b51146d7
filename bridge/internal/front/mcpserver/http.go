package mcpserver

import (
	"net/http"
	"slices"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/httpio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/sse"
)

// ServeHTTP serves Streamable HTTP in both eras, and the old HTTP+SSE. The route's wildcard
// "server", if it has one, names the server.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := newResponder(w, r)
	defer reply.close()
	caller, err := f.Admit(r.Context())
	if err != nil {
		reply.refuse(nil, err)
		return
	}
	t := target{caller, r.PathValue("server")}
	if t.server == "-" {
		t.server = ""
	}
	revision, session := r.Header.Get(mcpheader.Version), r.Header.Get(mcpheader.Session)
	switch {
	case r.Method == http.MethodPost:
		f.post(reply, r, t, revision)
	case !isKnownRevision(revision):
		reply.refuse(nil, unsupportedVersion(rawjson.String(revision)))
	case r.Method == http.MethodGet && session != "" && revision != mcp.Modern:
		f.watchHTTP(reply, r, t)
	case r.Method == http.MethodDelete && session != "" && revision != mcp.Modern:
		f.deleteHTTP(reply, r, t)
	case r.Method == http.MethodGet && session == "" && revision < rev20250326 && sse.Accepted(r.Header):
		f.serveSSE(reply, r, t)
	default:
		w.Header().Set("Allow", http.MethodPost)
		reply.finish(http.StatusMethodNotAllowed, refusal(nil, errNotPosted).JSON(), nil)
	}
}

var errNotPosted = protocolError(mcp.CodeInvalidRequest, "this is an MCP endpoint: POST a JSON-RPC message to it")

// isKnownRevision reports whether a version header is acceptable. Older clients send none.
func isKnownRevision(header string) bool {
	return header == "" || slices.Contains(mcp.Revisions, header)
}

func (f *Front) post(reply *responder, r *http.Request, t target, revision string) {
	body, err := httpio.ReadBody(r, f.MaxMessageBytes)
	if err != nil {
		reply.refuse(nil, err)
		return
	}
	if r.URL.RawQuery != "" && r.URL.Query().Has(StreamParameter) {
		f.postSSE(reply, r, t, body)
		return
	}
	in := parse(body)
	if !in.batch && in.refusals != nil {
		reply.finish(http.StatusBadRequest, in.refusals[0].JSON(), nil)
		return
	}
	switch id := in.requestID(); {
	case id != nil && statesVersion(in.messages[0]):
		f.postModern(reply, r, t, in.messages[0], revision)
	case id != nil && in.messages[0].Method == "initialize":
		f.initializeHTTP(reply, r, t, in.messages[0])
	case !isKnownRevision(revision):
		reply.refuse(id, unsupportedVersion(rawjson.String(revision)))
	case in.batch && revision == mcp.Modern:
		reply.refuse(nil, errNoBatches)
	case !in.batch && (revision == mcp.Modern || statesVersion(in.messages[0])):
		f.postModern(reply, r, t, in.messages[0], revision)
	default:
		f.postLegacy(reply, r, t, in)
	}
}

func (f *Front) postModern(reply *responder, r *http.Request, t target, m *jsonrpc.Message, revision string) {
	if !m.IsRequest() {
		if m.IsResponse() {
			reply.refuse(nil, protocolError(mcp.CodeInvalidRequest, "in this revision a client sends no responses"))
			return
		}
		reply.accept(passNotification(r.Context(), f.Handler, t, m))
		return
	}
	call, err := readModern(t, m, revision)
	if err == nil {
		err = f.checkHeaders(r.Context(), r.Header, call.req)
	}
	if err != nil {
		reply.refuse(m.ID, err)
		return
	}
	if mcp.IsLongLived(m.Method) {
		if reply.ending = f.Draining; reply.jsonOnly {
			reply.finish(http.StatusNotAcceptable, refusal(m.ID, protocolError(mcp.CodeInvalidRequest, "a subscription is an event stream: add text/event-stream to Accept")).JSON(), nil)
			return
		}
	}
	out := reply.send
	if reply.jsonOnly {
		out = func(*jsonrpc.Message) error { return nil }
	}
	reply.keepOpen()
	response, err := call.serve(r.Context(), f.Handler, out)
	status := statusOf(err)
	if err != nil {
		switch modernError(err).Code {
		case mcp.CodeMethodNotFound:
			status = http.StatusNotFound
		case mcp.CodeHeaderMismatch, mcp.CodeMissingCapability, mcp.CodeUnsupportedVersion:
			status = http.StatusBadRequest
		}
	}
	reply.finish(status, response.JSON(), err)
}

// Close ends the sessions of legacy clients on HTTP.
func (f *Front) Close() {
	f.mu.Lock()
	clients := f.clients
	f.clients = nil
	f.mu.Unlock()
	var closing sync.WaitGroup
	for _, c := range clients {
		closing.Go(c.shut)
	}
	closing.Wait()
}
