package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// fastPath recognises values that plainly fit a schema, without decoding them. It only ever
// says "fits" or "ask the library", so every refusal and its wording are the library's.
type fastPath struct {
	kind       string // "" for any
	properties map[string]*fastPath
	required   []string
	closed     bool
	items      *fastPath
	enum       []string
	minimum    *int64
	maximum    *int64
}

// newFastPath returns nil for a schema with a keyword that it does not know.
func newFastPath(schema rawjson.Value, root bool) *fastPath {
	if !schema.IsObject() {
		return nil
	}
	q := new(fastPath)
	for _, m := range schema.Object() {
		switch n, isInt := m.Value.Int(); {
		case slices.Contains([]string{"title", "description", "default", "examples", "format"}, m.Name), strings.HasPrefix(m.Name, "x-"):
		case m.Name == "$schema" && root && (strings.Contains(m.Value.Text(), "draft-07") || strings.Contains(m.Value.Text(), "2020-12")):
		case m.Name == "type" && m.Value.IsString():
			q.kind = m.Value.Text()
		case m.Name == "additionalProperties" && m.Value.IsBool():
			q.closed = !m.Value.IsTrue()
		case m.Name == "minimum" && isInt && isPlainInteger(m.Value):
			q.minimum = &n
		case m.Name == "maximum" && isInt && isPlainInteger(m.Value):
			q.maximum = &n
		case m.Name == "items":
			if q.items = newFastPath(m.Value, false); q.items == nil {
				return nil
			}
		case m.Name == "properties":
			q.properties = map[string]*fastPath{}
			for _, property := range m.Value.Object() {
				q.properties[property.Name] = newFastPath(property.Value, false)
			}
		case m.Name == "required":
			for name := range m.Value.Elements() {
				q.required = append(q.required, name.Text())
			}
		case m.Name == "enum":
			q.enum = []string{}
			for choice := range m.Value.Elements() {
				if choice.IsString() {
					q.enum = append(q.enum, choice.Text())
				}
			}
		default:
			return nil
		}
	}
	return q
}

func isPlainInteger(v rawjson.Value) bool { return v.IsNumber() && !bytes.ContainsAny(v, ".eE") }

func (q *fastPath) fits(v rawjson.Value) bool {
	switch {
	case q == nil, q.enum != nil && !slices.ContainsFunc(q.enum, v.Is):
		return false
	case v.IsString():
		return q.is("string")
	case v.IsBool():
		return q.is("boolean")
	case v.IsNumber() && (q.minimum != nil || q.maximum != nil || q.kind == "integer"):
		n, isInt := v.Int()
		return isInt && isPlainInteger(v) && (q.is("integer") || q.is("number")) && (q.minimum == nil || n >= *q.minimum) && (q.maximum == nil || n <= *q.maximum)
	case v.IsNumber():
		return q.is("number")
	case v.IsArray():
		for element := range v.Elements() {
			if q.items != nil && !q.items.fits(element) {
				return false
			}
		}
		return q.is("array")
	case v.IsObject():
		object := v.Object()
		for _, m := range object {
			if property, known := q.properties[m.Name]; known && !property.fits(m.Value) || !known && q.closed {
				return false
			}
		}
		return q.is("object") && !slices.ContainsFunc(q.required, func(name string) bool { return object.Get(name) == nil })
	}
	return q.is("null")
}

func (q *fastPath) is(kind string) bool { return q.kind == "" || q.kind == kind }
