// Package schema checks JSON against the JSON Schemas that servers publish.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/suggest"
)

const (
	location       = "urn:mcp-grpc:schema"
	maxViolations  = 32
	maxDescription = 300
	// maxExponent keeps a short number such as 1e999999999 from being expanded in memory.
	maxExponent = 400
)

var english = message.NewPrinter(language.English)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	fastPath *fastPath
	// hasMatchAll says that one of its patterns is a [matchAll].
	hasMatchAll bool
}

// Compile reads a schema of any draft; 2020-12 if it names none. A required property
// that has a default may be left out. A reference to another document is an error:
// nothing is fetched or read. With formats, "format" is checked too.
func Compile(text rawjson.Value, formats bool) (*Schema, error) {
	if hugeNumber(text) {
		return nil, errors.New("the schema has a number that is out of range")
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	relaxDefaults(doc)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	var patterns patternCompiler
	compiler.UseRegexpEngine(patterns.compile)
	if formats {
		compiler.AssertFormat()
	}
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, fmt.Errorf("compiling the schema: %w", err)
	}
	s := &Schema{compiled: compiled, hasMatchAll: patterns.failed.Load()}
	// Before 2019 the library checks formats unasked.
	if !formats && (compiled.DraftVersion >= 2019 || !bytes.Contains(rawjson.Canonical(text), []byte(`"format"`))) {
		s.fastPath = newFastPath(text, true)
	}
	return s, nil
}

func relaxDefaults(node any) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			relaxDefaults(child)
		}
	case map[string]any:
		properties, _ := node["properties"].(map[string]any)
		if required, ok := node["required"].([]any); ok {
			node["required"] = slices.DeleteFunc(required, func(name any) bool {
				property, _ := properties[fmt.Sprint(name)].(map[string]any)
				_, hasDefault := property["default"]
				return hasDefault
			})
		}
		for _, child := range node {
			relaxDefaults(child)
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

// Check returns what is wrong with a value, at most 32 things, sorted by field. Each
// field's path starts with root.
func (s *Schema) Check(value rawjson.Value, root string) []core.Violation {
	if s.fastPath.fits(value) {
		return nil
	}
	if hugeNumber(value) {
		return []core.Violation{{Field: root, Description: "has a number that is out of range"}}
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	if err == nil {
		err = s.compiled.Validate(doc)
	}
	var invalid *jsonschema.ValidationError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &invalid):
		return []core.Violation{{Field: root, Description: err.Error()}}
	case s.hasMatchAll && mayDependOnMatchAll(invalid):
		return nil
	}
	violations := s.collect(nil, invalid, root, doc)
	slices.SortStableFunc(violations, func(a, b core.Violation) int { return strings.Compare(a.Field, b.Field) })
	violations = slices.Compact(violations)
	return violations[:min(len(violations), maxViolations)]
}

func (s *Schema) collect(out []core.Violation, e *jsonschema.ValidationError, root string, doc any) []core.Violation {
	field := path(root, doc, e.InstanceLocation)
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing {
			out = append(out, core.Violation{Field: join(field, name), Description: "is required"})
		}
		return out
	case *kind.AdditionalProperties:
		var known []string
		if len(e.InstanceLocation) == 0 {
			for name := range s.compiled.Properties {
				known = append(known, name)
			}
		}
		for _, name := range k.Properties[:min(len(k.Properties), maxViolations)] {
			out = append(out, core.Violation{Field: join(field, name), Description: "is not a known property" + suggest.Hint(suggest.Near(name, known))})
		}
		return out
	case *kind.Minimum:
		return append(out, core.Violation{Field: field, Description: truncate("must be at least " + decimal(k.Want))})
	case *kind.Maximum:
		return append(out, core.Violation{Field: field, Description: truncate("must be at most " + decimal(k.Want))})
	case *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) > 0 {
			var options []string
			for _, v := range s.collectAll(nil, e.Causes, root, doc) {
				options = append(options, strings.TrimLeft(strings.TrimPrefix(v.Field, field)+" "+v.Description, ". "))
			}
			return append(out, core.Violation{Field: field, Description: truncate("fits none of its choices: " + strings.Join(options, ", or "))})
		}
	}
	if len(e.Causes) > 0 {
		return s.collectAll(out, e.Causes, root, doc)
	}
	return append(out, core.Violation{Field: field, Description: truncate(e.ErrorKind.LocalizedString(english))})
}

func (s *Schema) collectAll(out []core.Violation, causes []*jsonschema.ValidationError, root string, doc any) []core.Violation {
	for _, cause := range causes[:min(len(causes), maxViolations)] {
		out = s.collect(out, cause, root, doc)
	}
	return out
}

// path spells a location in doc as root.a[2].b.
func path(root string, doc any, steps []string) string {
	for _, step := range steps {
		if array, ok := doc.([]any); ok {
			root += "[" + step + "]"
			if i, err := strconv.Atoi(step); err == nil && i < len(array) {
				doc = array[i]
			}
			continue
		}
		object, _ := doc.(map[string]any)
		root, doc = join(root, step), object[step]
	}
	return root
}

func decimal(n *big.Rat) string {
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"."+truncate(name), ".") }

func truncate(text string) string {
	if len(text) <= maxDescription {
		return text
	}
	return strings.ToValidUTF8(text[:maxDescription], "") + "…"
}
