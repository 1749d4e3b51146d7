package router

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// presentURI returns one server's URI as a merged front gives it out.
type presentURI func(s *route, uri string) string

// presenter returns a presentURI that reads the directory only if it is used.
func (t *table) presenter(ctx context.Context, req *core.Request, maxAge time.Duration) presentURI {
	directory := sync.OnceValue(func() *directory { return t.directory(ctx, req, maxAge) })
	return func(s *route, uri string) string {
		if strings.HasPrefix(uri, mcp.SkillScheme) { // as the list of skills has it
			return s.qualifyPath(uri)
		}
		if directory().leadsTo(s, uri) {
			return uri
		}
		return s.qualify(uri)
	}
}

// viewKeys are the keys of a tool's _meta that named its view before ui.resourceUri did.
var viewKeys = []string{"ui/resourceUri", "openai/outputTemplate"}

// viewOf returns the URI of the MCP App view that shows a tool's result, or "".
func viewOf(tool core.Item) string {
	if !bytes.Contains(tool.JSON, []byte(`"_meta"`)) {
		return ""
	}
	meta := tool.JSON.Get("_meta")
	return cmp.Or(meta.Get("ui", "resourceUri").Text(), meta.Get(viewKeys[0]).Text(), meta.Get(viewKeys[1]).Text())
}

// presentItem returns a listed item as a merged front shows it.
func (t *table) presentItem(list *mcp.Method, item core.Item, present presentURI) core.Item {
	s := t.byName[item.Server]
	if s == nil || item.Name == "" {
		return item
	}
	own := func(uri string) string { return present(s, uri) }
	switch list.About {
	case mcp.Resource:
		item.JSON = mapText(item.JSON, list.Key, own)
	case mcp.Skill: // always marked, so that what a person has approved keeps its URI whatever other servers offer
		item.JSON = mapURIs(item.JSON, s.qualifyPath)
	default:
		object := item.JSON.Object().With(list.Key, rawjson.String(t.mergedName(list.About, s, item.Name)))
		if viewOf(item) != "" {
			object = presentView(object, own)
		}
		item.JSON = object.JSON()
	}
	return item
}

func presentView(object rawjson.Object, own func(string) string) rawjson.Object {
	meta := object.Get("_meta")
	if !meta.IsObject() {
		return object
	}
	for _, key := range viewKeys {
		meta = mapText(meta, key, own)
	}
	return object.With("_meta", meta.Object().With("ui", mapText(meta.Get("ui"), "resourceUri", own)).JSON())
}

// presentResult returns a tool's or prompt's result with its links and embedded resources as a
// merged front gives them out.
func (t *table) presentResult(ctx context.Context, req *core.Request, s *route, result rawjson.Object) rawjson.Object {
	mentions := func(member string) bool { return bytes.Contains(result.Get(member), []byte(`"uri"`)) }
	if !mentions("content") && !mentions("messages") && result.Get("_meta") == nil {
		return result
	}
	present := t.presenter(ctx, req, directoryLifetime)
	own := func(uri string) string { return present(s, uri) }
	block := func(block rawjson.Value) rawjson.Value {
		switch kind := block.Get("type"); {
		case kind.Is("resource_link"):
			return mapText(block, "uri", own)
		case kind.Is("resource"):
			return block.Object().With("resource", mapText(block.Get("resource"), "uri", own)).JSON()
		}
		return block
	}
	if mentions("content") {
		result = mapMember(result, "content", block)
	}
	return presentView(mapMember(result, "messages", func(message rawjson.Value) rawjson.Value {
		if content := message.Get("content"); content.IsObject() {
			return message.Object().With("content", block(content)).JSON()
		}
		return message
	}), own)
}

// mapText returns an object with one member changed, if that is a string.
func mapText(object rawjson.Value, member string, change func(string) string) rawjson.Value {
	if text := object.Get(member).Text(); text != "" {
		if changed := change(text); changed != text {
			return object.Object().With(member, rawjson.String(changed)).JSON()
		}
	}
	return object
}

// mapURIs returns a resource or a skill with its URI changed, and those of a skill's files.
func mapURIs(item rawjson.Value, change func(string) string) rawjson.Value {
	item = mapText(item, "uri", change)
	if !item.Get("resources").IsArray() {
		return item
	}
	return mapMember(item.Object(), "resources", func(file rawjson.Value) rawjson.Value { return mapText(file, "uri", change) }).JSON()
}

// mapMember returns an object with one member changed if that is an object, or each of its elements if it is an array.
func mapMember(object rawjson.Object, member string, change func(rawjson.Value) rawjson.Value) rawjson.Object {
	switch value := object.Get(member); {
	case value.IsArray():
		return object.With(member, value.Map(change))
	case value.IsObject():
		return object.With(member, change(value))
	}
	return object
}

// unqualifyArguments takes the name of s out of the URIs that a model passes back to it.
func (s *route) unqualifyArguments(req *core.Request) *core.Request {
	arguments := req.Params.Get("arguments")
	if !bytes.Contains(arguments, []byte("mcp-grpc")) { // which both marks have
		return req
	}
	for _, separator := range []string{"#", "&", `\u0026`} {
		arguments = bytes.ReplaceAll(arguments, []byte(separator+s.mark()+`"`), []byte(`"`))
	}
	arguments = bytes.ReplaceAll(arguments, []byte(s.qualifyPath("://")), []byte("://"))
	return req.WithParam("arguments", arguments)
}
