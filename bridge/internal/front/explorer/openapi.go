package explorer

import (
	"cmp"
	"net/http"
	"net/url"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const toolsInfo = `{"title": "mcp-grpc tools", "version": "v1",
	"description": "One operation for each tool. The body is its arguments, and the reply is its result."}`

const toolFailure = `{"type": "object", "description": "The tool ran and failed.", "required": ["isError", "content"], "properties": {
	"isError": {"type": "boolean", "const": true},
	"content": {"type": "array", "description": "MCP content blocks that say why.", "items": {
		"type": "object", "properties": {"type": {"type": "string"}, "text": {"type": "string"}}, "additionalProperties": true}},
	"structuredContent": {}}}`

// errorSchemas are the contract's messages that an error may hold.
var errorSchemas = sync.OnceValue(func() rawjson.Object { return contractSchemas(nil) })

// toolsDocument returns the OpenAPI 3.1 document of POST /tools/{server}/{name}.
func (f *front) toolsDocument(listings []toolset.Listing) (pieces [][]byte) {
	either := object("oneOf", rawjson.Array(reference(schemas+"ToolFailure"), reference(schemas+"Status")))
	d := document{
		info:          rawjson.Canonical(rawjson.Value(toolsInfo)),
		schemas:       errorSchemas().With("ToolFailure", rawjson.Canonical(rawjson.Value(toolFailure))),
		unprocessable: response("The tool ran and failed, or else an error. "+reasonsOf(http.StatusUnprocessableEntity), jsonContent(either)),
	}
	var tags []rawjson.Value
	for _, listing := range listings {
		tag := rawjson.Object{text("name", listing.Server)}
		if listing.Err != nil {
			tag = append(tag, text("description", "Its tools are missing: "+listing.Err.Error()))
		}
		tags = append(tags, tag.JSON())
		key := partKey{listing.Server, listing.ID, listing.Revision}
		d.parts = append(d.parts, f.parts.Get(key, func() (part, int) { return toolsPart(listing) }))
	}
	d.tags = rawjson.Array(tags...)
	return d.pieces()
}

type partKey struct{ server, id, revision string }

// toolsPart returns one server's part of the document, and its bytes.
func toolsPart(listing toolset.Listing) (part, int) {
	var paths, components rawjson.Object
	tools := toolproto.Distinct(listing.Tools)
	for i, method := range toolproto.Identifiers(toolproto.Names(tools), toolproto.MethodName) {
		post, more := operation(listing.ID+"_"+method, listing.Server, tools[i])
		path := "/tools/" + url.PathEscape(listing.Server) + "/" + url.PathEscape(tools[i].Name)
		paths = append(paths, rawjson.M(path, object("post", post)))
		components = append(components, more...)
	}
	p := newPart(paths, components)
	return p, len(p.paths) + len(p.schemas)
}

// operation returns a tool's operation, and the schemas that it refers to.
func operation(id, server string, tool core.Item) (rawjson.Value, rawjson.Object) {
	definition := tool.JSON.Object()
	components := embedSchema(id+"Request", definition.Get("inputSchema"), true)
	result := response("The structured result, or the list of content blocks where there is none.", jsonContent(rawjson.EmptyObject))
	if output := definition.Get("outputSchema"); output.IsObject() {
		components = append(components, embedSchema(id+"Response", output, false)...)
		result = response("The structured result.", jsonContent(reference(schemas+id+"Response")))
	}
	var description rawjson.Value
	if stated := definition.Get("description"); stated.IsString() {
		description = rawjson.Canonical(stated)
	}
	title := cmp.Or(definition.Get("title").Text(), definition.Get("annotations").Get("title").Text(), tool.Name)
	return rawjson.Obj(
		text("operationId", id),
		rawjson.M("tags", rawjson.Strings([]string{server})),
		text("summary", title),
		rawjson.M("description", description),
		rawjson.M("parameters", rawjson.Array(headerParameters(true)...)),
		requestBody(reference(schemas+id+"Request")),
		responses(result),
	), components
}
