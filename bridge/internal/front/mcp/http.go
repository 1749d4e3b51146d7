package mcp

import (
	"bytes"
	"errors"
	"net/http"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcpheader"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// ServeHTTP serves Streamable HTTP in both eras, and the old HTTP+SSE. The route's wildcard
// "server", if it has one, names the server.
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := &responder{w: w}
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
	legacy := revision == "" || slices.Contains(waist.Revisions[1:], revision)
	switch {
	case r.Method == http.MethodPost:
		f.post(reply, r, t, revision, legacy)
	case r.Method == http.MethodGet && legacy && session != "":
		f.watchHTTP(reply, r, t)
	case r.Method == http.MethodDelete && legacy && session != "":
		f.deleteHTTP(reply, r, t)
	case r.Method == http.MethodGet && session == "" && revision < withAudio && acceptsEvents(r):
		f.serveSSE(reply, r, t)
	default:
		w.Header().Set("Allow", http.MethodPost)
		reply.finish(http.StatusMethodNotAllowed, refusal(nil, protocolError(waist.CodeInvalidRequest, "this is an MCP endpoint: POST a JSON-RPC message to it")).JSON())
	}
}

func (f *Front) post(reply *responder, r *http.Request, t target, revision string, legacy bool) {
	body, err := f.readBody(reply.w, r)
	if err != nil {
		reply.refuse(nil, err)
		return
	}
	if r.URL.RawQuery != "" && r.URL.Query().Has(StreamParameter) {
		f.postSSE(reply, r, t, body)
		return
	}
	messages, refusals, batch := parse(body)
	switch {
	case !batch && refusals != nil:
		reply.finish(http.StatusBadRequest, refusals[0].JSON())
	case !batch && statesVersion(messages[0]), !batch && !legacy && r.Header.Get(mcpheader.Session) == "" && messages[0].Method != "initialize":
		f.postModern(reply, r, t, messages[0], revision)
	case !batch && messages[0].Method == "initialize" && messages[0].IsRequest():
		f.initializeHTTP(reply, r, t, messages[0])
	case !legacy:
		reply.refuse(nil, unsupportedVersion(rawjson.String(revision)))
	default:
		f.postLegacy(reply, r, t, messages, refusals, batch)
	}
}

func (f *Front) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := func() error {
		return waist.Errorf(waist.RequestTooLarge, "the request is past the limit of %d bytes (limits.maxMessageBytes)", f.MaxMessageBytes)
	}
	if r.ContentLength > int64(f.MaxMessageBytes) {
		return nil, tooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	switch _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, int64(f.MaxMessageBytes))); {
	case err == nil:
		return body.Bytes(), nil
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge()
	case errors.As(err, new(*waist.Error)):
		return nil, err
	default:
		return nil, waist.Errorf(waist.InvalidRequest, "the request's body could not be read: %v", err)
	}
}

func (f *Front) postModern(reply *responder, r *http.Request, t target, m *jsonrpc.Message, revision string) {
	if !m.IsRequest() {
		if m.IsResponse() {
			reply.refuse(nil, protocolError(waist.CodeInvalidRequest, "in this revision a client sends no responses"))
			return
		}
		reply.accept(passNotice(r.Context(), f.Handler, t, m))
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
	reply.keepOpen()
	response, err := call.serve(r.Context(), f.Handler, reply.send)
	status := statusOf(reply.w, err)
	if err != nil {
		switch modernError(err).Code {
		case waist.CodeMethodNotFound:
			status = http.StatusNotFound
		case waist.CodeHeaderMismatch, waist.CodeMissingCapability, waist.CodeUnsupportedVersion:
			status = http.StatusBadRequest
		}
	}
	reply.finish(status, response.JSON())
}

// Close ends the sessions of legacy clients on HTTP.
func (f *Front) Close() {
	f.mu.Lock()
	clients := f.clients
	f.clients = nil
	f.mu.Unlock()
	for _, c := range clients {
		c.expiry.Stop()
		c.close()
	}
}
