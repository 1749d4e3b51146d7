package arguments_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/arguments"
)

const schema = `{"properties": {
 "s": {"type": "string"}, "i": {"type": "integer"}, "n": {"type": "number"}, "b": {"type": "boolean"}, "o": {"type": "object"},
 "list": {"type": "array", "items": {"$ref": "#/$defs/a~1b"}}, "words": {"type": "array", "items": {"type": "string"}},
 "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "text": {"type": ["string", "null"]},
 "mixed": {"enum": [1, "auto"]}, "code": {"enum": ["1", "2"]}, "any": true, "loop": {"$ref": "#/properties/loop"},
 "far": {"$ref": "https://example.invalid/s.json"}},
 "$defs": {"a/b": {"type": "integer"}}}`

func build(schema string, object []byte, words ...string) (string, []string, error) {
	given, err := arguments.Parse(object, words)
	if err != nil {
		return "", nil, err
	}
	return given.JSON(arguments.ReadSchema(schema))
}

func TestValuesGetTheSchemasTypes(t *testing.T) {
	for words, want := range map[string]string{
		``:                                  `{}`,
		`s=007 i=007`:                       `{"s":"007","i":7}`,
		`s=a=b<c`:                           `{"s":"a=b<c"}`,
		`s= b=no`:                           `{"s":"","b":false}`,
		`i=-123456789012345678901234567890`: `{"i":-123456789012345678901234567890}`,
		`n=0.10000000000000000001`:          `{"n":0.10000000000000000001}`,
		`o={"k":9007199254740993}`:          `{"o":{"k":9007199254740993}}`,
		`list=1`:                            `{"list":[1]}`,
		`list=1 s=x list=2`:                 `{"list":[1,2],"s":"x"}`,
		`list=[] words=1 words=true`:        `{"list":[],"words":["1","true"]}`,
		`maybe=null text=null`:              `{"maybe":null,"text":"null"}`,
		`maybe=3 text:=null`:                `{"maybe":3,"text":null}`,
		`mixed=1 code=1`:                    `{"mixed":1,"code":"1"}`,
		`any=1.0 loop=x far=true`:           `{"any":1.0,"loop":"x","far":true}`,
	} {
		if got, _, err := build(schema, nil, strings.Fields(words)...); got != want {
			t.Errorf("%s: got %s, %v; want %s", words, got, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for words, want := range map[string]string{
		`i=1.5`: `i: "1.5" is not a whole number`, `n=NaN`: "not a number", `b=maybe`: "true or false", `o=[]`: "a JSON object",
		`s`: "neither key=value", `=x`: "neither key=value", `s:=x`: "is not JSON", `s=a s=b`: "more than once",
		`list=x`: "whole number", `words=["a"`: "a JSON list", "s=\xff": "UTF-8",
	} {
		if got, _, err := build(schema, nil, strings.Fields(words)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", words, got, err, want)
		}
	}
	for _, object := range []string{``, `[]`, `{"a":1} {}`, `{"a":1,"a":2}`, `{"a":`} {
		if got, _, err := build(schema, []byte(object)); err == nil {
			t.Errorf("%q was read as %s", object, got)
		}
	}
}

func TestWordsOverrideTheObject(t *testing.T) {
	got, unlisted, err := build(schema, []byte(`{"z": 1e400, "i": 1}`), "i=2", "typo=3")
	if got != `{"z":1e400,"i":2,"typo":3}` || !slices.Equal(unlisted, []string{"typo"}) {
		t.Errorf("got %s, %q, %v", got, unlisted, err)
	}
}

func TestRequiredAndClosed(t *testing.T) {
	_, _, err := build(`{"properties": {"a": {}, "d": {"default": null}}, "required": ["a", "d"], "additionalProperties": false}`, nil, "b=1")
	if want := "b: the tool has no such argument; it takes [\"a\" \"d\"]\na: it is required; write a=VALUE"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(schema, `{"a": 1}`, "list=1", "o:={}")
	f.Add(`{"$ref": "#"}`, `{}`, "a= 1", "a=")
	f.Fuzz(func(t *testing.T, schema, object, first, second string) {
		if got, _, err := build(schema, []byte(object), first, second); err == nil && !json.Valid([]byte(got)) {
			t.Errorf("%s is not JSON", got)
		}
	})
}
