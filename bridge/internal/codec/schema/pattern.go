package schema

import (
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// matchAll stands in for a pattern that Go cannot compile, such as a look-ahead.
// That constraint is left to the server.
type matchAll string

func (a matchAll) String() string        { return string(a) }
func (matchAll) MatchString(string) bool { return true }

// patternCompiler compiles one schema's patterns. The library also calls it in checks, for
// the format "regex".
type patternCompiler struct{ failed atomic.Bool }

func (c *patternCompiler) compile(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	c.failed.Store(true)
	return matchAll(pattern), nil
}

// conditionalSchema finds the subschemas that apply or not as something else matches.
var conditionalSchema = regexp.MustCompile(`/(patternProperties|then|else)(/|$)`)

// mayDependOnMatchAll reports whether a refusal could come only from a [matchAll] that matched too much.
func mayDependOnMatchAll(e *jsonschema.ValidationError) bool {
	if conditionalSchema.MatchString(e.SchemaURL) {
		return true
	}
	switch e.ErrorKind.(type) {
	case *kind.Not, *kind.MaxContains:
		return true
	case *kind.AnyOf, *kind.OneOf: // with no causes, several choices fitted
		return len(e.Causes) == 0 || slices.ContainsFunc(e.Causes, mayDependOnMatchAll)
	}
	certain := func(cause *jsonschema.ValidationError) bool { return !mayDependOnMatchAll(cause) }
	return len(e.Causes) > 0 && !slices.ContainsFunc(e.Causes, certain)
}
