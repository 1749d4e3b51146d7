// Package schema checks JSON against the JSON Schemas that servers publish.
//
// A library compiles the schema, and this package applies it to the JSON text. The library's
// own validator would decode the value, which takes up to 200 times its size, has no
// deadline, and cannot say that validators disagree about a value.
package schema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	location = "urn:mcp-grpc:schema"
	// maxExponent keeps a short number such as 1e999999999 from being expanded in memory.
	maxExponent = 400
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	root    *jsonschema.Schema
	formats bool
}

// Compile reads a schema of any draft; 2020-12 if it names none. A reference to another
// document is an error: nothing is fetched or read. With formats, the four formats that a
// form may have are checked too.
func Compile(text rawjson.Value, formats bool) (*Schema, error) {
	if hugeNumber(text) {
		return nil, errors.New("the schema has a number that is out of range")
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	compiler.AssertFormat() // or the compiled schema does not say where it has one
	prepare(compiler, doc)
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	root, err := compiler.Compile(location)
	if err != nil {
		return nil, fmt.Errorf("compiling the schema: %w", err)
	}
	return &Schema{root, formats}, nil
}

var metaschema = sync.OnceValue(func() *jsonschema.Schema {
	return jsonschema.NewCompiler().MustCompile(jsonschema.Draft2020.String()) // the library embeds it
})

// IsValid reports whether text is a schema of draft 2020-12. It follows no reference, and takes half as long as [Compile].
func IsValid(text rawjson.Value) bool {
	if hugeNumber(text) {
		return false
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	return err == nil && metaschema().Validate(doc) == nil
}

// prepare keeps in the compiled schema what servers go by and the compiler would drop.
func prepare(compiler *jsonschema.Compiler, node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			prepare(compiler, child)
		}
	case map[string]any:
		for _, child := range node {
			prepare(compiler, child)
		}
		if name, ok := node["format"].(string); ok {
			compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
		}
		if name, ok := node["type"].(string); ok && name != "null" && node["nullable"] == true { // OpenAPI's keyword, which Ajv knows too
			node["type"] = []any{name, "null"}
		}
		_, hasDefault := node["default"]
		if ref, ok := node["$ref"].(string); ok && hasDefault && node["allOf"] == nil { // before 2019, $ref hides its siblings
			node["allOf"] = []any{map[string]any{"$ref": ref}}
			delete(node, "$ref")
		}
	}
}

func hugeNumber(v rawjson.Value) bool {
	if v.IsNumber() {
		at := bytes.IndexAny(v, "eE")
		if at < 0 {
			return len(v) > 4*maxExponent
		}
		exponent, err := strconv.Atoi(string(v[at+1:]))
		return err != nil || max(exponent, -exponent) > maxExponent || len(v) > 4*maxExponent
	}
	for _, member := range v.Members() {
		if hugeNumber(member) {
			return true
		}
	}
	for element := range v.Elements() {
		if hugeNumber(element) {
			return true
		}
	}
	return false
}

// Check returns what is surely wrong with a value, at most 32 things, sorted by field. Each
// field's path starts with root. What validators disagree about is left to the server, and so
// is whatever is unchecked when ctx ends or the work outgrows a multiple of the value's size.
func (s *Schema) Check(ctx context.Context, value rawjson.Value, root string) []core.Violation {
	c := s.checker(ctx, value)
	c.root, c.limit = root, maxViolations
	if c.check(s.root, value) != invalid {
		return nil
	}
	slices.SortStableFunc(c.found, func(a, b core.Violation) int { return strings.Compare(a.Field, b.Field) })
	return slices.Compact(c.found)
}

func (s *Schema) checker(ctx context.Context, value rawjson.Value) *checker {
	budget := baseWork + workPerByte*int64(len(value))
	return &checker{ctx: ctx, formats: s.formats, budget: budget, nextPoll: budget - pollWork}
}
