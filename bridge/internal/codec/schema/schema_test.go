package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/schema"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

func TestCheckNamesEachWrongField(t *testing.T) {
	const text = `{"$schema":"http://json-schema.org/draft-07/schema#","additionalProperties":false,"required":["path","depth"],"properties":{
		"path":{"type":"string","pattern":"^(?!x)"},"depth":{"type":"integer","default":1,"maximum":9007199254740992},
		"edits":{"items":{"required":["old"],"properties":{"new":{"$ref":"#/properties/path"}}}}}}`
	clean, _ := rawjson.Clean([]byte(text))
	s, err := schema.Compile(clean, false)
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]string{
		`{"path":"x"}`:                               "[]",
		`{"path":"a","depth":9007199254740993}`:      "[depth]",
		`{"paht":"a"}`:                               "[paht path]",
		`{"path":"a","edits":[{"old":1},{"new":2}]}`: "[edits[1].new edits[1].old]",
		`{"path":"a","depth":1e999999999}`:           "[]",
	} {
		var fields []string
		violations := s.Check(rawjson.Value(value), "")
		for _, v := range violations {
			fields = append(fields, v.Field)
		}
		if fmt.Sprint(fields) != want || (violations == nil) != (value == `{"path":"x"}`) {
			t.Errorf("%s: got %v, want %s", value, violations, want)
		}
	}
}

func TestAPatternThatGoLacksRefusesNothing(t *testing.T) {
	const startsWithX = `"^(?=x)"`
	for _, keywords := range []string{
		`"properties":{"a":{"not":{"pattern":` + startsWithX + `}}}`,
		`"properties":{"a":{"oneOf":[{"pattern":` + startsWithX + `},{"pattern":"^y"}]}}`,
		`"properties":{"a":{"anyOf":[{"type":"null"},{"not":{"pattern":` + startsWithX + `}}]}}`,
		`"properties":{"a":{"if":{"pattern":` + startsWithX + `},"then":{"minLength":5}}}`,
		`"patternProperties":{` + startsWithX + `:{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"number"}}`,
	} {
		s, err := schema.Compile(rawjson.Value(`{"required":["b"],`+keywords+`}`), false)
		if err != nil {
			t.Fatal(err)
		}
		if violations := s.Check(rawjson.Value(`{"a":"y","b":1}`), ""); violations != nil {
			t.Errorf("%s refused a valid value: %v", keywords, violations)
		}
		if s.Check(rawjson.Value(`{"a":"y"}`), "") == nil {
			t.Errorf("%s let a required property be missing", keywords)
		}
	}
}

func TestNoOtherDocumentIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := schema.Compile(rawjson.Obj(rawjson.M("$ref", rawjson.String("file://"+filepath.ToSlash(path)))), false); err == nil {
		t.Error("the file was read")
	}
}
