package mcp

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

var (
	resultComplete = rawjson.String(waist.Complete)
	allRevisions   = rawjson.Strings(waist.Revisions)
)

// modernCall is a modern client's request.
type modernCall struct {
	id, progressToken rawjson.Value
	req               *waist.Request
}

// statesVersion reports whether a message is in the modern form.
func statesVersion(m *jsonrpc.Message) bool {
	return m.Params.Get("_meta").Get(waist.MetaVersion) != nil
}

// readModern checks a modern request. The header is the version that HTTP stated, if any.
func readModern(t target, m *jsonrpc.Message, header string) (modernCall, error) {
	meta := m.Params.Get("_meta").Object()
	stated, capabilities := meta.Get(waist.MetaVersion), meta.Get(waist.MetaCapabilities)
	switch {
	case !stated.IsString():
		return modernCall{}, protocolError(waist.CodeInvalidParams, "_meta lacks "+waist.MetaVersion+"; a client of an earlier revision starts with initialize")
	case header != "" && !stated.Is(header):
		return modernCall{}, protocolError(waist.CodeHeaderMismatch, "the MCP-Protocol-Version header differs from the version in _meta")
	case !stated.Is(waist.Modern):
		return modernCall{}, unsupportedVersion(stated)
	case !capabilities.IsObject():
		return modernCall{}, protocolError(waist.CodeInvalidParams, "_meta lacks "+waist.MetaCapabilities)
	}
	req, token, err := t.translate(m, meta)
	if err != nil {
		return modernCall{}, err
	}
	req.Capabilities, req.ClientInfo = waist.ParseCapabilities(capabilities), meta.Get(waist.MetaClientInfo)
	if aboutTasks := waist.NameMember(m.Method) == "taskId" || m.Method == waist.Listen && m.Params.Get("notifications").Get("taskIds").Stated(); aboutTasks && !req.Capabilities.Tasks {
		return modernCall{}, protocolError(waist.CodeMissingCapability, m.Method+" needs the tasks extension to be declared",
			rawjson.M("requiredCapabilities", waist.Capabilities{}.WithTasks().JSON))
	}
	if level := meta.Get(waist.MetaLogLevel); level.Stated() {
		if req.LogLevel = level.Text(); !waist.IsLogLevel(req.LogLevel) {
			return modernCall{}, protocolError(waist.CodeInvalidParams, waist.MetaLogLevel+" is not a log level")
		}
	}
	answers, state := m.Params.Get("inputResponses"), m.Params.Get("requestState")
	if answers.Stated() && !answers.IsObject() || state.Stated() && !state.IsString() {
		return modernCall{}, protocolError(waist.CodeInvalidParams, "inputResponses must be an object, and requestState a string")
	}
	req.Answers, req.State, req.Lenient = answers.Object(), state.Text(), true
	req.Abandon = req.State != "" && !waist.IsKnown(m.Method) && meta.Get(waist.MetaAbandon).IsTrue()
	return modernCall{m.ID, token, req}, nil
}

func unsupportedVersion(requested rawjson.Value) error {
	return protocolError(waist.CodeUnsupportedVersion, "unsupported protocol version; revisions before "+waist.Modern+" start with initialize",
		rawjson.M("supported", allRevisions), rawjson.M("requested", requested))
}

// serve handles the call, and returns its response together with the error in it, if any.
func (c modernCall) serve(ctx context.Context, h waist.Handler, out sink) (*jsonrpc.Message, error) {
	method := c.req.Method
	var subscription rawjson.Value
	if method == waist.Listen {
		subscription = c.id
	}
	var result waist.Result
	var err error
	acknowledged := false
	if c.req.Progress || c.req.LogLevel != "" || subscription != nil || !waist.IsKnown(method) {
		result, err = waist.Stream(ctx, h, c.req, func(n waist.Notification) error {
			if unwanted(ctx) {
				return nil
			}
			acknowledged = true
			return out(notification(n, c.progressToken, subscription))
		})
	} else {
		result, err = h.Handle(ctx, c.req)
	}
	if subscription != nil && (err == nil || acknowledged && waist.Is(err, waist.ShuttingDown)) {
		result, err = waist.Result{Body: withMeta(nil, waist.MetaSubscriptionID, subscription)}, nil // a graceful end
	}
	if err != nil {
		return &jsonrpc.Message{ID: c.id, Error: modernError(err).JSON()}, err
	}
	return &jsonrpc.Message{ID: c.id, Result: modernResult(method, result)}, nil
}

// modernResult adds what the revision requires and a legacy server does not state.
func modernResult(method string, result waist.Result) rawjson.Object {
	body := result.JSON(method)
	fill := func(name string, value rawjson.Value) {
		if !body.Get(name).Stated() {
			body = body.With(name, value)
		}
	}
	fill("resultType", resultComplete)
	if result.Type() != waist.Complete {
		return body
	}
	if method == waist.Discover || method == waist.ReadResource || waist.ListMember(method) != "" {
		fill("ttlMs", rawjson.Int(0))
		fill("cacheScope", rawjson.String("private"))
	}
	switch method {
	case waist.CallTool:
		fill("content", rawjson.EmptyArray)
	case waist.Discover:
		body = withMeta(body.With("supportedVersions", allRevisions), waist.MetaServerInfo, serverInfo(body))
		fill("capabilities", rawjson.EmptyObject)
	}
	return body
}

func serverInfo(discovery rawjson.Object) rawjson.Value {
	if info := discovery.Get("_meta").Get(waist.MetaServerInfo); info.IsObject() {
		return info
	}
	return version.Implementation()
}

// modernError replaces the two codes that the revision forbids.
func modernError(err error) *waist.RPCError {
	rpc := *waist.AsError(err).RPCError()
	switch rpc.Code {
	case waist.CodeResourceNotFound:
		rpc.Code = waist.CodeInvalidParams
	case waist.CodeURLRequired:
		rpc.Code = waist.CodeMissingCapability
		rpc.Data = rpc.Data.Object().With("requiredCapabilities", rawjson.Value(`{"elicitation":{"url":{}}}`)).JSON()
	}
	return &rpc
}
