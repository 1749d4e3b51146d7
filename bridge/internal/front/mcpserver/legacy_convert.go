package mcpserver

import (
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// metaOutputSchema is where a tool's output schema goes if a legacy client would refuse it.
const metaOutputSchema = "mcpgrpc/outputSchema"

// handshake restates a discovery as the result of initialize.
func (c *legacyClient) handshake(discovery rawjson.Object) rawjson.Object {
	capabilities := discovery.Get("capabilities").Object().Without("tasks")
	if extensions := capabilities.Get("extensions"); extensions.Get(mcp.ExtensionTasks) != nil {
		capabilities = capabilities.With("extensions", extensions.Object().Without(mcp.ExtensionTasks).OrNil())
		if c.offersTasks = c.revision == rev20251125; c.offersTasks {
			capabilities = capabilities.With("tasks", rawjson.Value(`{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`))
		}
	}
	return withoutModern(discovery).Without("supportedVersions").
		With("protocolVersion", rawjson.String(c.revision)).
		With("capabilities", capabilities.JSON()).
		With("serverInfo", serverInfo(discovery))
}

func withoutModern(body rawjson.Object) rawjson.Object {
	if body.Get("_meta").Get(mcp.MetaServerInfo) != nil {
		body = withMeta(body, mcp.MetaServerInfo, nil)
	}
	return body.Without("resultType", "ttlMs", "cacheScope")
}

// result puts a result in the client's revision. What that revision lacks is said another way.
func (c *legacyClient) result(method string, result core.Result) rawjson.Object {
	if method == mcp.ListTools && result.List != nil {
		result.List = legacyTools(result.List)
	}
	body := result.JSON(method)
	if !mcp.IsKnown(method) {
		return body.Without("resultType")
	}
	body = withoutModern(body)
	switch method {
	case mcp.CallTool:
		return c.toolResult(body)
	case mcp.GetPrompt:
		if c.revision < rev20250618 {
			return body.With("messages", body.Get("messages").Map(func(message rawjson.Value) rawjson.Value {
				return message.Object().With("content", c.block(message.Get("content"))).JSON()
			}))
		}
	}
	return body
}

func legacyTools(list *core.List) *core.List {
	changed := &core.List{Items: slices.Clone(list.Items)}
	for i, tool := range changed.Items {
		changed.Items[i].JSON = legacyTool(tool.JSON)
	}
	return changed
}

// legacyTool moves aside an output schema that is not an object's: a client that checks
// would refuse the whole list for it.
func legacyTool(tool rawjson.Value) rawjson.Value {
	schema := tool.Get("outputSchema")
	if schema == nil || schema.Get("type").Is("object") {
		return tool
	}
	return withMeta(tool.Object().Without("outputSchema"), metaOutputSchema, schema).JSON()
}

func (c *legacyClient) toolResult(body rawjson.Object) rawjson.Object {
	content, structured := body.Get("content"), body.Get("structuredContent")
	if c.revision >= rev20250618 && content.IsArray() && (structured == nil || structured.IsObject()) {
		return body
	}
	if c.revision < rev20250618 {
		content = content.Map(c.block)
	}
	if structured != nil && (c.revision < rev20250618 || !structured.IsObject()) {
		blocks := slices.Collect(content.Elements())
		canonical := string(rawjson.Canonical(structured))
		if !slices.ContainsFunc(blocks, func(block rawjson.Value) bool {
			text, err := rawjson.Clean([]byte(block.Get("text").Text()))
			return err == nil && string(rawjson.Canonical(text)) == canonical
		}) {
			content = rawjson.Array(append(blocks, textBlock(structured))...)
		}
		if !structured.IsObject() {
			body = body.With("structuredContent", rawjson.Obj(rawjson.M("result", structured)))
		}
	}
	if !content.IsArray() {
		content = rawjson.EmptyArray
	}
	return body.With("content", content)
}

// block rewrites a content block of a type that the client's revision lacks.
func (c *legacyClient) block(block rawjson.Value) rawjson.Value {
	switch kind := block.Get("type"); {
	case kind.Is("resource_link") && c.revision < rev20250618:
		return textBlock(block)
	case kind.Is("audio") && c.revision < rev20250326:
		resource := rawjson.Obj(
			rawjson.M("uri", rawjson.String("urn:mcp-grpc:audio")),
			rawjson.M("mimeType", block.Get("mimeType")),
			rawjson.M("blob", block.Get("data")))
		return block.Object().Without("data", "mimeType").With("type", rawjson.String("resource")).With("resource", resource).JSON()
	}
	return block
}

// textBlock returns a text block that holds a value's JSON.
func textBlock(value rawjson.Value) rawjson.Value {
	return rawjson.Obj(rawjson.M("type", rawjson.String("text")), rawjson.M("text", rawjson.String(string(value))))
}

// legacyError gives a missing resource its legacy code, unless a legacy server chose another. Skills never had that code.
func legacyError(method string, err error) *core.RPCError {
	e := core.AsError(err)
	rpc := *e.RPCError()
	if e.Reason == core.ResourceNotFound && mcp.Of(method).About != mcp.Skill && (rpc.Revision == "" || rpc.Revision >= mcp.Modern) {
		rpc.Code = mcp.CodeResourceNotFound
	}
	return &rpc
}
