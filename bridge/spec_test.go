package bridge_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// conforms checks a value against a type in a revision's schema, in a subtest that is
// skipped where the specification is not at hand.
func conforms(t *testing.T, revision, kind string, value any) {
	t.Run(revision+" "+kind, func(t *testing.T) {
		dir := os.Getenv("MCP_SPEC_DIR")
		if dir == "" {
			t.Skip("set MCP_SPEC_DIR to a clone of the MCP specification to check against its schemas")
		}
		definitions := "definitions"
		if revision >= legacy {
			definitions = "$defs"
		}
		schema := must(jsonschema.NewCompiler().Compile(filepath.Join(dir, "schema", revision, "schema.json") + "#/" + definitions + "/" + kind))(t)
		if err := schema.Validate(value); err != nil {
			t.Errorf("%s: %v", encode(value), err)
		}
	})
}
