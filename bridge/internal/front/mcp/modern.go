package mcp

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/version"
)

var (
	resultComplete = rawjson.String(core.Complete)
	allRevisions   = rawjson.Strings(core.Revisions)
)

// modernCall is a modern client's request.
type modernCall struct {
	id, progressToken rawjson.Value
	req               *core.Request
}

// statesVersion reports whether a message is in the modern form.
func statesVersion(m *jsonrpc.Message) bool {
	return m.Params.Get("_meta").Get(core.MetaVersion) != nil
}

// readModern checks a modern request. The header is the version that HTTP stated, if any.
func readModern(t target, m *jsonrpc.Message, header string) (modernCall, error) {
	meta := m.Params.Get("_meta").Object()
	stated, capabilities := meta.Get(core.MetaVersion), meta.Get(core.MetaCapabilities)
	switch {
	case !stated.IsString():
		return modernCall{}, protocolError(core.CodeInvalidParams, "_meta lacks "+core.MetaVersion+"; a client of an earlier revision starts with initialize")
	case header != "" && !stated.Is(header):
		return modernCall{}, protocolError(core.CodeHeaderMismatch, "the MCP-Protocol-Version header differs from the version in _meta")
	case !stated.Is(core.Modern):
		return modernCall{}, unsupportedVersion(stated)
	case !capabilities.IsObject():
		return modernCall{}, protocolError(core.CodeInvalidParams, "_meta lacks "+core.MetaCapabilities)
	}
	req, token, err := t.translate(m, meta)
	if err != nil {
		return modernCall{}, err
	}
	req.Capabilities, req.ClientInfo = core.ParseCapabilities(capabilities), meta.Get(core.MetaClientInfo)
	if aboutTasks := core.NameMember(m.Method) == "taskId" || m.Method == core.Listen && m.Params.Get("notifications").Get("taskIds").Stated(); aboutTasks && !req.Capabilities.Tasks {
		return modernCall{}, protocolError(core.CodeMissingCapability, m.Method+" needs the tasks extension to be declared",
			rawjson.M("requiredCapabilities", core.Capabilities{}.WithTasks().JSON))
	}
	if level := meta.Get(core.MetaLogLevel); level.Stated() {
		if req.LogLevel = level.Text(); !core.IsLogLevel(req.LogLevel) {
			return modernCall{}, protocolError(core.CodeInvalidParams, core.MetaLogLevel+" is not a log level")
		}
	}
	answers, state := m.Params.Get("inputResponses"), m.Params.Get("requestState")
	if answers.Stated() && !answers.IsObject() || state.Stated() && !state.IsString() {
		return modernCall{}, protocolError(core.CodeInvalidParams, "inputResponses must be an object, and requestState a string")
	}
	req.Answers, req.State, req.Lenient = answers.Object(), state.Text(), true
	req.Abandon = req.State != "" && !core.IsKnown(m.Method) && meta.Get(core.MetaAbandon).IsTrue()
	return modernCall{m.ID, token, req}, nil
}

func unsupportedVersion(requested rawjson.Value) error {
	return protocolError(core.CodeUnsupportedVersion, "unsupported protocol version; revisions before "+core.Modern+" start with initialize",
		rawjson.M("supported", allRevisions), rawjson.M("requested", requested))
}

// serve handles the call, and returns its response together with the error in it, if any.
func (c modernCall) serve(ctx context.Context, h core.Handler, out sink) (*jsonrpc.Message, error) {
	method := c.req.Method
	var subscription rawjson.Value
	if method == core.Listen {
		subscription = c.id
	}
	var result core.Result
	var err error
	acknowledged := false
	if c.req.Progress || c.req.LogLevel != "" || subscription != nil || !core.IsKnown(method) {
		result, err = core.Stream(ctx, h, c.req, func(n core.Notification) error {
			if cancelledByClient(ctx) {
				return nil
			}
			acknowledged = true
			return out(notification(n, c.progressToken, subscription))
		})
	} else {
		result, err = h.Handle(ctx, c.req)
	}
	if subscription != nil && (err == nil || acknowledged && core.Is(err, core.ShuttingDown)) {
		result, err = core.Result{Body: withMeta(nil, core.MetaSubscriptionID, subscription)}, nil // a graceful end
	}
	if err != nil {
		return &jsonrpc.Message{ID: c.id, Error: modernError(err).JSON()}, err
	}
	return &jsonrpc.Message{ID: c.id, Result: modernResult(method, result)}, nil
}

// modernResult adds what the revision requires and a legacy server does not state.
func modernResult(method string, result core.Result) rawjson.Object {
	body := result.JSON(method)
	fill := func(name string, value rawjson.Value) {
		if !body.Get(name).Stated() {
			body = body.With(name, value)
		}
	}
	fill("resultType", resultComplete)
	if result.Type() != core.Complete {
		return body
	}
	if method == core.Discover || method == core.ReadResource || core.ListMember(method) != "" {
		fill("ttlMs", rawjson.Int(0))
		fill("cacheScope", rawjson.String("private"))
	}
	switch method {
	case core.CallTool:
		fill("content", rawjson.EmptyArray)
	case core.Discover:
		body = withMeta(body.With("supportedVersions", allRevisions), core.MetaServerInfo, serverInfo(body))
		fill("capabilities", rawjson.EmptyObject)
	}
	return body
}

func serverInfo(discovery rawjson.Object) rawjson.Value {
	if info := discovery.Get("_meta").Get(core.MetaServerInfo); info.IsObject() {
		return info
	}
	return version.Implementation()
}

// modernError replaces the codes that the revision forbids or has given another meaning.
func modernError(err error) *core.RPCError {
	rpc := *core.AsError(err).RPCError()
	if rpc.IsOwnCode() {
		rpc.Code, rpc.Data = core.CodeInternal, rawjson.Obj(rawjson.M("originalCode", rawjson.Int(rpc.Code)), rawjson.M("originalData", rpc.Data))
	}
	switch rpc.Code {
	case core.CodeResourceNotFound:
		rpc.Code = core.CodeInvalidParams
	case core.CodeURLRequired:
		rpc.Code = core.CodeMissingCapability
		rpc.Data = rpc.Data.Object().With("requiredCapabilities", rawjson.Value(`{"elicitation":{"url":{}}}`)).JSON()
	}
	return &rpc
}
