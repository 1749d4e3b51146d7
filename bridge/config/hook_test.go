package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAKeyThatGuardsIsNeverIgnored(t *testing.T) {
	const server, hook = `"command": "x"`, `[{"url": "grpc://h:1"}]`
	for _, c := range []struct{ top, entry, want string }{
		{`"callHook": ` + hook + `,`, ``, `did you mean "callHooks"`},
		{`"call_hooks": ` + hook + `,`, ``, `did you mean "callHooks"`},
		{`"hooks": ` + hook + `,`, ``, `did you mean "callHooks"`},
		{`"confirmTools": ["a"],`, ``, `belongs in a server's entry`},
		{`"callHooks": [{"url": "grpc://h:1", "server": ["a"]}],`, ``, `did you mean "servers"`},
		{`"callHooks": [{"url": "http://h:1"}],`, ``, `callHooks[0].url`},
		{``, `,"callHooks": ` + hook, `belongs at the top`},
		{``, `,"confirmedTools": ["a"]`, `did you mean "confirmTools"`},
	} {
		cfg, _, err := parseText("c.json", `{`+c.top+`"mcpServers": {"s": {`+server+c.entry+`}}}`)
		if got := fmt.Sprint(err, cfg.Servers["s"].Problem); !strings.Contains(got, c.want) {
			t.Errorf("%s%s: got %s, want %s", c.top, c.entry, got, c.want)
		}
	}
	cfg, _, err := parseText("c.json", `{"hooks": {"PreToolUse": []}, "callHooks": `+hook+`, "mcpServers": {"s": {`+server+`, "confirmTools": ["a"]}}}`)
	if err != nil || len(cfg.CallHooks) != 1 || len(cfg.Servers["s"].ConfirmTools) != 1 {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestAGuardThatNamesAMethodIsRefused(t *testing.T) {
	service := Server{URL: "grpc://127.0.0.1:1", Methods: []string{"a.B/*"}, ConfirmTools: []string{"B_Drop*", "a.B/Delete*"}, ExcludeTools: []string{"*/Wipe"}}
	got := fmt.Sprint(Config{Servers: map[string]Server{"s": service}}.Validate())
	if !strings.Contains(got, "confirmTools[1] must name tools") || !strings.Contains(got, "excludeTools[0] must name tools") || strings.Contains(got, "confirmTools[0]") {
		t.Error(got)
	}
}
