// Package release_test installs what is committed as users would, outside the checkout.
// Run it with `make test-release`.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const module = "github.com/mcp-grpc/mcp-grpc"

func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func want(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in %s", part, text)
	}
}

// bothDirections serves the filesystem server with a binary, and reads a file through both ports.
// Then it calls that bridge's health service, a plain gRPC one, as an MCP host's tool.
func bothDirections(t *testing.T, binary string) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "note.txt"), []byte("it works"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := filepath.Join(harness.Root(), "test", "peers", "node_modules", ".bin", "mcp-server-filesystem")
	log := serve(t, binary, dir, "--", server, ".")
	log.Await(t, "ListTools")
	address := addresses.FindStringSubmatch(log.String())
	run(t, dir, nil, "curl", "-fsS", address[2]+"/v1/servers/default/tools") // unlike a list of all servers, it waits for a slow start
	for _, line := range regexp.MustCompile(`(?m)^  (curl|grpcurl) .*`).FindAllString(log.String(), -1) {
		want(t, run(t, dir, nil, "sh", "-c", line), "read_text_file")
	}
	want(t, run(t, dir, nil, "grpcurl", "-plaintext", "-d", `{"path":"note.txt"}`, address[1], "mcpgrpc.tools.default.v1.Tools/ReadTextFile"), "it works")
	want(t, run(t, dir, nil, "curl", "-sS", "-d", `{"path":"note.txt"}`, address[2]+"/tools/default/read_text_file"), "it works")

	const host = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"Health_Check","arguments":{}}}`
	script := `echo "$1" | "$2" stdio --url "grpc://$3" --method 'grpc.health.v1.Health/*'`
	want(t, run(t, dir, nil, "sh", "-c", script, "sh", host, binary, address[1]), `"structuredContent":{"status":"SERVING"}`)
}

func TestFromAnArchive(t *testing.T) {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	run(t, harness.Root(), nil, "make", "dist", "VERSION=v0.0.0-test", "PLATFORMS="+platform)
	dist, dir, name := filepath.Join(harness.Root(), "dist"), t.TempDir(), "mcp-grpc_v0.0.0-test_"+platform
	defer os.RemoveAll(dist)
	sums := run(t, dist, nil, "shasum", "-a", "256", "-c", "SHA256SUMS")
	want(t, sums, name+".tar.gz: OK")
	want(t, sums, name+".spdx.json: OK")
	run(t, dir, nil, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	binary := filepath.Join(dir, name, "mcp-grpc")
	want(t, run(t, dir, nil, binary, "version"), "mcp-grpc v0.0.0-test\n")
	checkSBOM(t, filepath.Join(dir, name, name+".spdx.json"), binary)
	bothDirections(t, binary)
	walkthrough(t, binary)
}

// fromGit makes Go fetch the module from this checkout's repository, and returns the commit to ask for.
func fromGit(t *testing.T) (env []string, commit string) {
	return []string{
		"GOPRIVATE=" + module, "GIT_CONFIG_COUNT=1", "GIT_ALLOW_PROTOCOL=file:https",
		"GIT_CONFIG_KEY_0=url.file://" + harness.Root() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, strings.TrimSpace(run(t, harness.Root(), nil, "git", "rev-parse", "HEAD"))
}

func TestFromGoInstall(t *testing.T) {
	env, commit := fromGit(t)
	dir := t.TempDir()
	run(t, dir, append(env, "GOBIN="+dir), "go", "install", module+"/cmd/mcp-grpc@"+commit)
	binary := filepath.Join(dir, "mcp-grpc")
	want(t, run(t, dir, nil, binary, "version"), "mcp-grpc v")
	bothDirections(t, binary)
}

const program = `package main

import (
	"context"
	"fmt"

	"` + module + `/bridge"
	mcpgrpcv1 "` + module + `/gen/mcpgrpc/v1"
	"google.golang.org/grpc"
)

func main() {
	b, err := bridge.New(bridge.Config{})
	if err != nil {
		panic(err)
	}
	s := grpc.NewServer(b.ServerOptions()...)
	b.Register(s)
	_, has := s.GetServiceInfo()[mcpgrpcv1.ToolService_ServiceDesc.ServiceName]
	fmt.Println("registered:", has, b.Shutdown(context.Background()))
}
`

func TestAsALibrary(t *testing.T) {
	env, commit := fromGit(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, env, "go", "mod", "init", "example.com/user")
	run(t, dir, env, "go", "get", module+"/bridge@"+commit)
	want(t, run(t, dir, env, "go", "run", "-mod=mod", "."), "registered: true <nil>")
}
