//go:build unix

package main

import (
	"context"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// sockets is a folder for a bridge's two sockets.
type sockets struct{ dir, grpc, http string }

func newSockets(t *testing.T) sockets {
	dir, err := os.MkdirTemp("", "s") //nolint:usetesting // the test's own folder has too long a path
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return sockets{dir, filepath.Join(dir, "g rpc"), filepath.Join(dir, "http")}
}

func (s sockets) command(more ...string) []string {
	return append([]string{"serve", "--grpc", "unix://" + s.grpc, "--http", "unix://" + s.http}, more...)
}

// serve starts a bridge under the most open umask.
func (s sockets) serve(t *testing.T) (*exec.Cmd, *harness.Log) {
	cmd := exec.Command("sh", append([]string{"-c", `umask 0; exec "$@"`, "sh", harness.Binary(t)}, s.command()...)...)
	log := new(harness.Log)
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	log.Await(t, "Try:")
	return cmd, log
}

func (s sockets) wantEcho(t *testing.T) {
	t.Helper()
	output, _ := execute(t, "", "call", "echo", "message=through", "--addr", "unix://"+s.grpc)
	if strings.TrimSpace(output) != "through" {
		t.Fatalf("the call gave %s", output)
	}
}

func (s sockets) wantModes(t *testing.T, want fs.FileMode) {
	t.Helper()
	for _, path := range []string{s.grpc, s.http} {
		info, err := os.Lstat(path)
		check(t, err)
		if info.Mode() != fs.ModeSocket|want {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
	}
}

func (s sockets) wantFiles(t *testing.T, count int) {
	t.Helper()
	if files, _ := os.ReadDir(s.dir); len(files) != count {
		t.Errorf("the folder holds %v", files)
	}
}

func TestServeOnSockets(t *testing.T) {
	t.Parallel()
	s := newSockets(t)
	cmd, log := s.serve(t)
	wantAll(t, log.String(), "gRPC  unix://"+s.dir+"/g%20rpc\n", "curl --unix-socket '"+s.http+"' http://localhost/v1/")
	s.wantModes(t, 0o600)
	s.wantEcho(t)

	inFront := harness.Serve(t, nil, "--url", "unix://"+s.grpc)
	_, text := inFront.Fetch(t, "POST", "/v1/servers/default/tools/echo:call", `{"arguments": {"message": "twice"}}`)
	wantAll(t, text, `"twice"`)

	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.http)
	}}}
	for _, c := range []struct {
		url, origin string
		status      int
	}{
		{"http://localhost/healthz", "", 200},
		{"http://localhost/v1/servers", "http://localhost", 200},
		{"http://localhost/v1/servers", "http://page.example", 403},
		{"http://page.example/v1/servers", "", 403},
	} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil)
		check(t, err)
		if c.origin != "" {
			req.Header.Set("Origin", c.origin)
		}
		resp, err := client.Do(req)
		check(t, err)
		check(t, resp.Body.Close())
		if resp.StatusCode != c.status {
			t.Errorf("%+v: got %s", c, resp.Status)
		}
	}

	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
	s.wantFiles(t, 0)
}

func TestCommandsReachOneServerOnASocket(t *testing.T) {
	t.Setenv("MCP_GRPC_API_KEY", "the-api-key-of-this-test")
	s := newSockets(t)
	s.serve(t)
	address := "unix://" + s.grpc
	for _, source := range [][]string{{"--addr", address}, {"--url", address + "#demo"}} {
		output, status := execute(t, "", append([]string{"proto", "--out", t.TempDir()}, source...)...)
		if status != 0 || !strings.Contains(output, "/tools/demo/") {
			t.Errorf("%q: status %d: %s", source, status, output)
		}
	}
	if output, status := execute(t, "", "check", "--url", address+"#absent"); status == 0 || !strings.Contains(output, "absent") {
		t.Errorf("status %d: %s", status, output)
	}
}

func TestASharedFoldersGroupReachesTheSockets(t *testing.T) {
	t.Parallel()
	s := newSockets(t)
	check(t, os.Chmod(s.dir, fs.ModeSetgid|0o770))
	s.serve(t)
	s.wantModes(t, 0o660)
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSockets(t)
	first, _ := s.serve(t)
	output, _ := execute(t, "", s.command()...)
	wantAll(t, output, "another process listens on "+s.grpc)
	s.wantEcho(t)

	check(t, first.Process.Kill())
	_ = first.Wait()
	s.wantFiles(t, 2)
	second, _ := s.serve(t)
	s.wantEcho(t)

	// A bridge that stops leaves the sockets of one that has taken its place.
	check(t, os.Remove(s.grpc))
	check(t, os.Remove(s.http))
	s.serve(t)
	check(t, second.Process.Signal(syscall.SIGTERM))
	check(t, second.Wait())
	s.wantEcho(t)
}

func TestAFileInASocketsPlaceIsKept(t *testing.T) {
	t.Parallel()
	s := newSockets(t)
	check(t, os.WriteFile(s.http, []byte("mine"), 0o600))
	output, _ := execute(t, "", s.command()...)
	wantAll(t, output, s.http+" exists and is not a socket", "--http")
	if text, _ := os.ReadFile(s.http); string(text) != "mine" {
		t.Errorf("the file holds %q", text)
	}
	s.wantFiles(t, 1)
}

func TestWrongAddressesOfSockets(t *testing.T) {
	s := newSockets(t)
	for address, cause := range map[string]string{
		s.http:                        "must be unix:///PATH",
		"unix:/" + s.http:             "must be unix:///PATH",
		"unix://" + s.dir + "/":       "must end with the name",
		"unix://" + s.http + "?mode=": "%3F for ?",
		"unix://" + s.http + strings.Repeat("x", 110): "this system allows",
	} {
		for _, args := range [][]string{s.command("--http", address), {"tools", "--addr", address}} {
			if output, status := execute(t, "", args...); status == 0 || status == exit.Unreachable || !strings.Contains(output, cause) {
				t.Errorf("%q: status %d, and no %q in %s", args, status, cause, output)
			}
		}
	}
	output, _ := execute(t, "", s.command("--http", "unix://"+s.dir+"/missing/http")...)
	wantAll(t, output, "the socket's folder must exist")
	t.Setenv("MCP_GRPC_CLUSTER_KEY", "the-cluster-key-of-this-test")
	output, _ = execute(t, "", s.command()...)
	wantAll(t, output, "other replicas cannot reach a Unix socket")
	s.wantFiles(t, 0)
}
