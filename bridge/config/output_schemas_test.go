package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputSchemas(t *testing.T) {
	const want = `{"$ref":"#/$defs/a","$defs":{"a":{"enum":["${X}",1.50,true,null]}}}`
	for name, text := range map[string]string{
		"a.json": `{"mcpServers": {"s": {"command": "x", "outputSchemas": {"t": ` + want + `}}}}`,
		"a.yaml": "mcpServers:\n  s:\n    command: x\n    outputSchemas:\n      t:\n        $ref: '#/$defs/a'\n        $defs: {a: {enum: ['${X}', 1.50, True, null]}}\n",
	} {
		if c, _, err := parseText(name, text); err != nil || string(c.Servers["s"].OutputSchemas["t"]) != want {
			t.Errorf("%s: %v, %+v", name, err, c.Servers)
		}
	}
	for schema, want := range map[string]string{
		"schema.json": "written in place", "{type: strng}": "not a valid JSON Schema", "{maximum: 0x10}": "as JSON writes it", "": "has no value",
	} {
		c, _, _ := parseText("a.yaml", "mcpServers:\n  s:\n    command: x\n    outputSchemas:\n      t: "+schema+"\n")
		if got := c.Servers["s"].Problem; !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", schema, got, want)
		}
	}
}

func TestToolLockIsNeverIgnored(t *testing.T) {
	const servers = `"servers": {"s": {"command": "x"}}`
	for _, text := range []string{
		`{"toolLocks": "a", ` + servers + `}`, `{"tool_lock": "a", ` + servers + `}`, `{"toollock": "a", ` + servers + `}`, `{"toolsLock": "a", ` + servers + `}`,
		`{"toolLock": "", ` + servers + `}`, `{"toolLock": null, ` + servers + `}`, `{"servers": {"s": {"command": "x", "toolLock": "a"}}}`,
	} {
		if _, _, err := parseText("mcp.json", text); err == nil || !strings.Contains(err.Error(), "toolLock") {
			t.Errorf("%s: %v", text, err)
		}
	}
	if c, _, err := parseText("mcp.json", `{"toolLock": "a", `+servers+`}`); err != nil || !filepath.IsAbs(c.ToolLock) {
		t.Errorf("%q, %v", c.ToolLock, err)
	}
}
