//go:build linux

package main

import (
	"fmt"
	"net/url"
	"strconv"
)

// feature is a set-up other than the default, or a request other than a tool call. Its server is on stdio.
type feature struct {
	name, title string
	fronts      []*front
	// configure changes the bridge's config, whose mcpServers have "s". Request changes what callers send.
	configure func(l *lab, p *process, config map[string]any) error
	request   func(c *toolCall)
	// onlySmall says that its request has no payload.
	onlySmall bool
	// inSDK says that the SDK's proxy can do the same, with the echo server's arguments.
	inSDK     bool
	arguments []string
}

func setting(key string, value func(*lab) any) func(*lab, *process, map[string]any) error {
	return func(l *lab, _ *process, config map[string]any) error {
		config[key] = value(l)
		return nil
	}
}

var searching = setting("toolSearch", func(*lab) any { return true })

var features = []*feature{
	{
		name: "team", title: "TLS, JWT, rules, 20 servers", fronts: []*front{structFront, restFront, mcpFront},
		configure: configureTeam,
		request:   func(c *toolCall) { c.listed = "s__echo" },
	},
	{
		name: "keyed", title: "a new idempotency key", fronts: []*front{restFront}, onlySmall: true,
		request: func(c *toolCall) { c.header = "Idempotency-Key: " + serial + "\r\n" },
	},
	{
		name: "hook", title: "a hook before and after", fronts: []*front{structFront, mcpFront},
		configure: setting("callHooks", func(l *lab) any { return []any{map[string]any{"url": "grpc://" + l.service.grpc}} }),
	},
	{
		name: "shaped", title: "a shaped tool", fronts: []*front{structFront, mcpFront},
		configure: func(_ *lab, _ *process, config map[string]any) error {
			server := config["mcpServers"].(map[string]any)["s"].(map[string]any)
			server["toolOverrides"] = map[string]any{"echo": map[string]any{"name": "repeat", "fixed": map[string]any{"tenant": "acme"}}}
			return nil
		},
		request: func(c *toolCall) { c.tool, c.listed = "repeat", "repeat" },
	},
	{
		name: "call-tool", title: "through `call_tool`", fronts: []*front{mcpFront}, onlySmall: true, configure: searching,
		request: func(c *toolCall) {
			c.method, c.params = "tools/call", `"name":"call_tool","arguments":{"name":"echo","arguments":`+c.arguments()+`}`
			c.marks = []string{jsonTag}
		},
	},
	{
		name: "search", title: "a search of 1,000 tools", fronts: []*front{mcpFront}, onlySmall: true, configure: searching,
		arguments: []string{"-tools", "1000"},
		request: func(c *toolCall) {
			c.method, c.params = "tools/call", `"name":"search_tools","arguments":{"query":"the real tool 000777"}`
			c.marks = []string{"tool_000777"}
		},
	},
	{
		name: "list", title: "a list of 100 tools", fronts: []*front{mcpFront}, onlySmall: true, inSDK: true,
		arguments: []string{"-tools", "100"},
		request:   func(c *toolCall) { c.method, c.marks = "tools/list", []string{"tool_000099"} },
	},
	{
		name: "resource", title: "reading a resource", fronts: []*front{mcpFront}, inSDK: true,
		request: func(c *toolCall) {
			uri := url.URL{Scheme: "echo", Host: serial, Path: "/" + strconv.Itoa(len(c.arguments()))}
			c.method, c.params, c.marks = "resources/read", fmt.Sprintf(`"uri":%q`, uri.String()), []string{uri.String(), "xxx" + last}
		},
	},
}
