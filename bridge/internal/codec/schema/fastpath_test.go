package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

const common = `{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":{"type":"string","enum":["x",1]},` +
	`"n":{"type":"integer","minimum":0,"maximum":9},"f":{"type":"number"},"l":{"type":"array","items":{"type":"boolean"}},"p":{"pattern":"^a"}}}`

func TestCommonValuesNeedNoLibrary(t *testing.T) {
	if !newFastPath(rawjson.Value(common), true).fits(rawjson.Value(`{"a":"x","n":9,"f":0.5,"l":[true]}`)) {
		t.Error("it was not recognised")
	}
}

func FuzzFastPathNeverAcceptsWhatTheLibraryRefuses(f *testing.F) {
	for _, value := range []string{
		`{"a":"x"}`, `{"a":"y"}`, `{}`, `{"a":"x","b":1}`, `{"a":"x","n":10}`, `{"a":"x","n":-1}`, `{"a":"x","n":1.0000000000000000001}`,
		`{"a":"x","l":[1]}`, `{"a":"x","p":"b"}`, `{"a":"x","f":"1"}`, `{"a":"x","a":null}`, `[]`, `null`,
	} {
		f.Add([]byte(common), []byte(value))
	}
	f.Fuzz(func(t *testing.T, schemaText, valueText []byte) {
		text, err1 := rawjson.Clean(schemaText)
		value, err2 := rawjson.Clean(valueText)
		if err1 != nil || err2 != nil || hugeNumber(value) {
			return
		}
		s, err := Compile(text, false)
		if err != nil || !s.fastPath.fits(value) {
			return
		}
		if s.fastPath = nil; s.Check(value, "") != nil {
			t.Fatalf("the library says %v", s.Check(value, ""))
		}
	})
}

func BenchmarkFastPath(b *testing.B) {
	const text = `{"type":"object","properties":{"tag":{"type":"string"},"n":{"type":"integer"},"ok":{"type":"boolean"},"text":{"type":"string"}}}`
	for _, size := range []int{100, 1 << 20} {
		value := rawjson.Value(`{"tag":"a","n":1,"ok":true,"text":"` + strings.Repeat("x", size) + `"}`)
		s, _ := Compile(rawjson.Value(text), false)
		for _, path := range []string{"fastPath", "library"} {
			b.Run(fmt.Sprintf("%dB/%s", size, path), func(b *testing.B) {
				for b.Loop() {
					s.Check(value, "")
				}
			})
			s.fastPath = nil
		}
	}
}
