package bridge_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImportsPointOneWay keeps fronts and back ends apart: they know the waist, and never each other.
func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	const module = "github.com/mcp-grpc/mcp-grpc/"
	output := must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"bridge/...", module+"cmd/...").Output())(t)
	kind := func(path string) string {
		name, internal := strings.CutPrefix(path, "bridge/internal/")
		switch first, _, _ := strings.Cut(name, "/"); {
		case strings.HasPrefix(path, "cmd/"):
			return "command"
		case path == "bridge" || path == "bridge/demo" || name == "servers":
			return "wiring"
		case !internal:
			return "public"
		case first == "front":
			return "front"
		case first == "backend":
			return "back end"
		case slices.Contains([]string{"catalog", "cluster", "edge", "health", "limits", "policy", "questions", "router", "sessions", "tasks", "telemetry"}, first):
			return "layer"
		}
		return "shared"
	}
	checked := 0
	for line := range strings.Lines(string(output)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		for _, to := range paths[1:] {
			to, ours := strings.CutPrefix(to, module)
			if !ours {
				continue
			}
			checked++
			switch {
			case kind(from) == "command":
				if strings.HasPrefix(to, "bridge/internal/") {
					t.Errorf("%s imports %s", from, to)
				}
			case kind(from) == "wiring", kind(to) == "shared", kind(to) == "public", strings.HasPrefix(to, from+"/"):
			case kind(from) == "back end" && to == "bridge/internal/backend":
			default:
				t.Errorf("%s (%s) imports %s (%s)", from, kind(from), to, kind(to))
			}
		}
	}
	equal(t, checked > 100, true)
}
