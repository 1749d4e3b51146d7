package explorer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/schema"
)

// Bounds of one tool's schema in the document.
const (
	maxComponents  = 500
	maxSchemaBytes = 2 * toolproto.MaxToolBytes
	// maxScanned bounds the text that is passed over to follow references and check defaults.
	maxScanned = 256 << 20
	maxAliases = 16
)

// embedSchema returns a tool's schema as components of an OpenAPI document: itself under
// name, and whatever it refers to under longer names. One that is not valid JSON
// Schema, or is past the bounds, allows anything, so that it spoils no other.
func embedSchema(name string, root rawjson.Value, input bool) rawjson.Object {
	anything := rawjson.Object{rawjson.M(name, object("description", rawjson.String("The server's schema is not valid, or is too large to show.")))}
	if !root.IsObject() || len(root) > toolproto.MaxToolBytes {
		return anything
	}
	e := &embedder{root: root, document: rawjson.NewDocument(root), input: input, names: map[*byte]string{&root[0]: name}, queue: []rawjson.Value{root}}
	var components rawjson.Object
	for i := 0; i < len(e.queue); i++ {
		components = append(components, rawjson.M(e.names[&e.queue[i][0]], e.schema(e.queue[i])))
		if len(e.queue) > maxComponents || components.Size() > maxSchemaBytes || e.scanned > maxScanned {
			return anything
		}
	}
	for _, component := range components {
		if !schema.IsValid(component.Value) {
			return anything
		}
	}
	return components
}

type embedder struct {
	root     rawjson.Value
	document *rawjson.Document
	input    bool
	names    map[*byte]string // of the parts of root that are components
	queue    []rawjson.Value
	scanned  int
}

// schema rewrites one schema in the terms of draft 2020-12. It follows only the keywords
// that hold schemas: a "$ref" in a default, or as a property's name, is data.
func (e *embedder) schema(v rawjson.Value) rawjson.Value {
	if !v.IsObject() {
		return v
	}
	in, out := v.Object(), rawjson.Object{}
	for _, m := range in {
		switch m.Name {
		case "$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveAnchor", "$recursiveRef", "$defs", "definitions":
			continue // each would mean something else inside another document
		case "$ref":
			m.Value = e.reference(m.Value.Text())
		case "properties", "patternProperties", "dependentSchemas", "dependencies":
			if members := m.Value.Object(); members != nil {
				for i := range members {
					members[i].Value = e.schema(members[i].Value)
				}
				m.Value = members.JSON()
			}
		case "allOf", "anyOf", "oneOf", "prefixItems", "items":
			if m.Name == "items" && m.Value.IsArray() {
				m.Name = "prefixItems"
			}
			m.Value = e.each(m.Value)
		case "additionalItems":
			if !in.Get("items").IsArray() {
				continue
			}
			m = rawjson.M("items", e.schema(m.Value))
		case "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains", "contentSchema", "not", "if", "then", "else":
			m.Value = e.schema(m.Value)
		case "required":
			m.Value = e.required(m.Value, in.Get("properties").Object())
		case "exclusiveMinimum", "exclusiveMaximum":
			if m.Value.IsTrue() { // draft 4
				m.Value = in.Get(strings.ToLower(strings.TrimPrefix(m.Name, "exclusive")))
			} else if m.Value.IsBool() {
				continue
			}
		case "type":
			if in.Get("nullable").IsTrue() && m.Value.IsString() && !m.Value.Is("null") { // OpenAPI 3.0
				m.Value = rawjson.Array(m.Value, rawjson.String("null"))
			}
		case "nullable":
			continue
		case "default":
			if !e.mayFit(v, m.Value, maxAliases) { // strict validators refuse the whole document for it
				continue
			}
		case "description", "title":
			if !m.Value.IsString() {
				continue
			}
		}
		out = append(out, m)
	}
	return out.JSON()
}

func (e *embedder) each(v rawjson.Value) rawjson.Value {
	if !v.IsArray() {
		return e.schema(v)
	}
	var parts []rawjson.Value
	for part := range v.Elements() {
		parts = append(parts, e.schema(part))
	}
	return rawjson.Array(parts...)
}

// mayFit reports whether a default has a type and a value that its schema allows.
func (e *embedder) mayFit(s, value rawjson.Value, hops int) bool {
	if e.scanned += 16 * (len(s) + len(value)); hops == 0 || e.scanned > maxScanned {
		return false
	}
	in := s.Object()
	fits := func(part rawjson.Value) bool { return e.mayFit(part, value, hops-1) }
	if target, _ := e.document.Resolve(in.Get("$ref").Text()); target != nil && !fits(target) {
		return false
	}
	for _, name := range []string{"anyOf", "oneOf"} {
		if choices := in.Get(name); choices != nil && !slices.ContainsFunc(slices.Collect(choices.Elements()), fits) {
			return false
		}
	}
	for part := range in.Get("allOf").Elements() {
		if !fits(part) {
			return false
		}
	}
	return schema.Allows(in, value)
}

// required leaves out the arguments that have a default, as the bridge's own check does.
func (e *embedder) required(names rawjson.Value, properties rawjson.Object) rawjson.Value {
	if !names.IsArray() {
		return nil
	}
	optional := map[string]bool{}
	for _, p := range properties {
		optional[p.Name] = e.input && p.Value.Get("default") != nil
	}
	return rawjson.Array(slices.DeleteFunc(slices.Collect(names.Elements()), func(name rawjson.Value) bool { return optional[name.Text()] })...)
}

// reference returns where a reference leads in the document. One that leads out of
// the schema, nowhere, or only to itself is dropped, so that no reader fetches it or loops.
func (e *embedder) reference(ref string) rawjson.Value {
	target, path := e.document.Resolve(ref)
	for alias, hops := target, 0; alias != nil; hops++ {
		if e.scanned += len(alias); hops > maxAliases || e.scanned > maxScanned {
			return nil
		}
		alias, _ = e.document.Resolve(alias.Get("$ref").Text())
	}
	if !target.IsObject() && !target.IsBool() {
		return nil
	}
	if e.names[&target[0]] == "" {
		name := e.names[&e.root[0]] + "." + toolproto.MethodName(path[len(path)-1]).Plain
		if slices.ContainsFunc(e.queue, func(v rawjson.Value) bool { return e.names[&v[0]] == name }) {
			name += "." + strconv.Itoa(len(e.queue))
		}
		e.names[&target[0]], e.queue = name, append(e.queue, target)
	}
	return rawjson.String(schemas + e.names[&target[0]])
}
