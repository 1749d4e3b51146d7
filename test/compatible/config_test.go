package compatible_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestEveryReleasedKeyKeepsItsMeaning(t *testing.T) {
	cfg, warnings, err := config.Load(filepath.Join("testdata", "v0.2.0", "every-key.yaml"))
	check(t, err)
	check(t, cfg.Validate())
	for _, server := range cfg.Servers {
		if server.Problem != "" {
			warnings = append(warnings, server.Problem)
		}
	}
	if len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	text, err := json.Marshal(cfg)
	check(t, err)
	var got, want any
	check(t, json.Unmarshal(text, &got))
	check(t, json.Unmarshal(read(t, filepath.Join("testdata", "v0.2.0", "every-key.json")), &want))
	wantWithin(t, "", got, want)
}

// wantWithin lets objects gain members.
func wantWithin(t *testing.T, path string, got, want any) {
	members, _ := got.(object)
	items, _ := got.([]any)
	switch want := want.(type) {
	case object:
		for name, value := range want {
			wantWithin(t, path+"."+name, members[name], value)
		}
		return
	case []any:
		if len(items) == len(want) {
			for i, value := range want {
				wantWithin(t, fmt.Sprintf("%s[%d]", path, i), items[i], value)
			}
			return
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", path, got, want)
	}
}
