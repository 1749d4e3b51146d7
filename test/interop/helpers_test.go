// Package interop_test runs the bridge against the real servers, clients and conformance
// suite that its users have. It needs node 22, etcd, grpcurl, curl and a python with the package mcp on
// PATH, and `npm ci` in test/peers.
package interop_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "conformance-client" {
		if err := conformanceClient(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	harness.Main(m)
}

const legacy, modern = harness.Legacy, harness.Modern

func peer(name string) string {
	return filepath.Join(harness.Root(), "test", "peers", "node_modules", ".bin", name)
}

var buildGoServer = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "tool", "-n", "everything-server").Output()
})

// goServer returns the path of the official Go SDK's conformance server.
func goServer(t *testing.T) string {
	t.Helper()
	if _, err := buildGoServer(); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(run(t, "go", "tool", "-n", "everything-server")) // now from the build cache
}

func try(t *testing.T, name string, args ...string) (stdout string, err error) {
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(harness.Context(t), name, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil {
		return out.String(), fmt.Errorf("%s: %w: %s", filepath.Base(name), err, &errOut)
	}
	return out.String(), nil
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := try(t, name, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return out
}

// curl posts a body, or gets a path if the body is "".
func curl(t *testing.T, e harness.Endpoint, path, body string, more ...string) string {
	t.Helper()
	if body != "" {
		more = append(more, "-d", body)
	}
	return run(t, "curl", append([]string{"-sS", e.HTTP + path}, more...)...)
}

func grpcurl(t *testing.T, e harness.Endpoint, method, body string) string {
	t.Helper()
	return run(t, "grpcurl", "-plaintext", "-d", body, e.GRPC, "mcpgrpc.v1."+method)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %.1500s", part, text)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func quote(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
