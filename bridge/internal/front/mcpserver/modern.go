package mcpserver

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

var (
	resultComplete = rawjson.String(core.Complete)
	allRevisions   = rawjson.Strings(mcp.Revisions)
)

// modernCall is a modern client's request.
type modernCall struct {
	id, progressToken rawjson.Value
	req               *core.Request
}

// statesVersion reports whether a message is in the modern form.
func statesVersion(m *jsonrpc.Message) bool {
	return m.Params.Get("_meta").Get(mcp.MetaVersion) != nil
}

// readModern checks a modern request. The header is the version that HTTP stated, if any.
func readModern(t target, m *jsonrpc.Message, header string) (modernCall, error) {
	meta := m.Params.Get("_meta").Object()
	stated, capabilities := meta.Get(mcp.MetaVersion), meta.Get(mcp.MetaCapabilities)
	switch {
	case !stated.IsString():
		return modernCall{}, protocolError(mcp.CodeInvalidParams, "_meta lacks "+mcp.MetaVersion+"; a client of an earlier revision starts with initialize")
	case header != "" && !stated.Is(header):
		return modernCall{}, protocolError(mcp.CodeHeaderMismatch, "the MCP-Protocol-Version header differs from the version in _meta")
	case !stated.Is(mcp.Modern):
		return modernCall{}, unsupportedVersion(stated)
	case !capabilities.IsObject():
		return modernCall{}, protocolError(mcp.CodeInvalidParams, "_meta lacks "+mcp.MetaCapabilities)
	}
	req, token, err := t.translate(m, meta)
	if err != nil {
		return modernCall{}, err
	}
	req.Capabilities, req.ClientInfo = mcp.ParseCapabilities(capabilities), meta.Get(mcp.MetaClientInfo)
	if aboutTasks := mcp.NameMember(m.Method) == "taskId" || m.Method == mcp.Listen && m.Params.Get("notifications").Get("taskIds").Stated(); aboutTasks && !req.Capabilities.Tasks {
		return modernCall{}, protocolError(mcp.CodeMissingCapability, m.Method+" needs the tasks extension to be declared",
			rawjson.M("requiredCapabilities", mcp.Capabilities{}.WithTasks().JSON))
	}
	if level := meta.Get(mcp.MetaLogLevel); level.Stated() {
		if req.LogLevel = level.Text(); !mcp.IsLogLevel(req.LogLevel) {
			return modernCall{}, protocolError(mcp.CodeInvalidParams, mcp.MetaLogLevel+" is not a log level")
		}
	}
	answers, state := m.Params.Get("inputResponses"), m.Params.Get("requestState")
	if answers.Stated() && !answers.IsObject() || state.Stated() && !state.IsString() {
		return modernCall{}, protocolError(mcp.CodeInvalidParams, "inputResponses must be an object, and requestState a string")
	}
	req.Answers, req.State, req.Lenient = answers.Object(), state.Text(), true
	req.Abandon = req.State != "" && !mcp.IsKnown(m.Method) && meta.Get(mcp.MetaAbandon).IsTrue()
	return modernCall{m.ID, token, req}, nil
}

func unsupportedVersion(requested rawjson.Value) error {
	return protocolError(mcp.CodeUnsupportedVersion, "unsupported protocol version; revisions before "+mcp.Modern+" start with initialize",
		rawjson.M("supported", allRevisions), rawjson.M("requested", requested))
}

// serve handles the call, and returns its response together with the error in it, if any.
func (c modernCall) serve(ctx context.Context, h core.Handler, out sink) (*jsonrpc.Message, error) {
	method := c.req.Method
	var subscription rawjson.Value
	if mcp.Of(method).Is(mcp.Subscription) {
		var stop func()
		ctx, stop = c.req.Caller.WhileAdmitted(ctx)
		defer stop()
		subscription = c.id
	}
	var result core.Result
	var err error
	acknowledged := false
	if method == mcp.StreamEvents { // a replay comes faster than a host reads
		c.req.Paced, c.req.PushOnly = true, true
	}
	if c.req.Progress || c.req.LogLevel != "" || subscription != nil || !mcp.IsKnown(method) {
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
		result, err = core.Result{Body: withMeta(nil, mcp.MetaSubscriptionID, subscription)}, nil // a graceful end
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
	if mcp.Of(method).Is(mcp.Cacheable) {
		fill("ttlMs", rawjson.Int(0))
		fill("cacheScope", rawjson.String("private"))
	}
	switch method {
	case mcp.CallTool:
		fill("content", rawjson.EmptyArray)
	case mcp.Discover:
		body = withMeta(body.With("supportedVersions", allRevisions), mcp.MetaServerInfo, serverInfo(body))
		fill("capabilities", rawjson.EmptyObject)
	}
	return body
}

func serverInfo(discovery rawjson.Object) rawjson.Value {
	if info := discovery.Get("_meta").Get(mcp.MetaServerInfo); info.IsObject() {
		return info
	}
	return version.Implementation()
}

// modernError replaces the codes that the revision forbids or has given another meaning.
func modernError(err error) *core.RPCError {
	rpc := *core.AsError(err).RPCError()
	if rpc.IsOwnCode() {
		rpc.Code, rpc.Data = mcp.CodeInternal, rawjson.Obj(rawjson.M("originalCode", rawjson.Int(rpc.Code)), rawjson.M("originalData", rpc.Data))
	}
	switch rpc.Code {
	case mcp.CodeResourceNotFound:
		rpc.Code = mcp.CodeInvalidParams
	case mcp.CodeURLRequired:
		rpc.Code = mcp.CodeMissingCapability
		rpc.Data = rpc.Data.Object().With("requiredCapabilities", rawjson.Value(`{"elicitation":{"url":{}}}`)).JSON()
	}
	return &rpc
}
