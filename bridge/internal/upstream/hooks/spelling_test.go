package hooks

import (
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

func TestANameInAnotherCaseThanTheSchemasIsFound(t *testing.T) {
	schema := rawjson.Value(`{"properties":{"city":{},"x":{},"X":{},"env":{"type":"object"},"stops":{"items":{"properties":{"kind":true}}}}}`)
	for arguments, want := range map[string]string{
		`{"city":"Atlantis","CITY":"Oslo"}`:          "CITY",
		`{"stops":[{"kind":1},{"\u212aind":2}]}`:     "\u212aind",
		`{"x":1,"X":2,"other":3,"stops":[1,null]}`:   "",
		`{"env":{"city":1,"CITY":2},"city":{"A":1}}`: "",
	} {
		got := ""
		if wrong := (&shape{schema: schema}).misspelt(rawjson.Value(arguments), 0); wrong != nil {
			got = wrong.Field
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", arguments, got, want)
		}
	}
}
