//go:build linux

package cluster_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// container is what a container engine would be given.
type container struct {
	Entrypoint, Args, Env []string
	// Files are mounted under /etc, and Hosts are the names that resolve.
	Files map[string]string
	Hosts []string
	// Valkey is the command of its Valkey, if it is a replica.
	Valkey         []string
	ValkeyPassword string
	HTTPPort       int
	Ready, Live    string
	// Metrics is the path that is scraped, if any, with MetricsKey.
	Metrics, MetricsKey string
	// Lingers says that it goes on serving for a while after SIGTERM.
	Lingers bool
}

const containerVariable = "MCPGRPC_TEST_CONTAINER"

// try runs this test binary again, in namespaces of its own, where TestInsideAContainer starts c.
// The network there has only loopback, so wildcard listeners reach nobody.
func (c container) try(t *testing.T) {
	cmd := exec.Command("unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child",
		must(os.Executable()), "-test.run=^TestInsideAContainer$", "-test.v")
	cmd.Env = append(os.Environ(), "MCPGRPC_TEST_BINARY="+harness.Binary(t), containerVariable+"="+string(must(json.Marshal(c))))
	if text, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(text), "--- PASS: TestInsideAContainer") {
		t.Fatalf("%v: %v\n%s", c.Args, err, text)
	}
}

// furnish brings loopback up, and gives the namespace an /etc of its own.
func (c container) furnish(t *testing.T) {
	if interfaces := must(net.Interfaces()); os.Getpid() != 1 || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		t.Fatalf("these are not fresh namespaces: process %d, interfaces %v", os.Getpid(), interfaces)
	}
	socket, loopback := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), must(unix.NewIfreq("lo"))
	defer unix.Close(socket)
	loopback.SetUint16(unix.IFF_UP)
	check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	etc := t.TempDir()
	write(t, filepath.Join(etc, "hosts"), "127.0.0.1 localhost "+strings.Join(c.Hosts, " ")+"\n")
	write(t, filepath.Join(etc, "nsswitch.conf"), "hosts: files\n")
	for path, text := range c.Files {
		write(t, filepath.Join(etc, strings.TrimPrefix(path, "/etc")), text)
	}
	check(t, unix.Mount(etc, "/etc", "", unix.MS_BIND, ""))
}

func TestInsideAContainer(t *testing.T) {
	if os.Getenv(containerVariable) == "" {
		t.Skip("the tests of the deployment files run this one")
	}
	var c container
	check(t, json.Unmarshal([]byte(os.Getenv(containerVariable)), &c))
	c.furnish(t)
	if c.Valkey != nil {
		valkey := exec.Command(c.Valkey[0], c.Valkey[1:]...)
		valkey.Dir = t.TempDir()
		run(t, valkey).await(t, "Ready to accept connections", 1)
	}
	bin := t.TempDir()
	check(t, os.Symlink(harness.Binary(t), filepath.Join(bin, "mcp-grpc")))
	cmd := exec.Command(c.Entrypoint[0], append(c.Entrypoint[1:], c.Args...)...)
	cmd.Env, cmd.SysProcAttr = append(c.Env, "PATH="+bin, "HOME="+t.TempDir()), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	bridge := run(t, cmd)
	bridge.await(t, "REST", 1)

	pod := harness.Endpoint{HTTP: fmt.Sprint("http://127.0.0.9:", c.HTTPPort)}
	awaitStatus(t, pod, c.Ready, 200)
	expect := func(e harness.Endpoint, want int, method, path, body string, headers ...string) string {
		t.Helper()
		status, text := e.Fetch(t, method, path, body, headers...)
		if status != want {
			t.Fatalf("%s %s: got %d %s, want %d", method, path, status, text, want)
		}
		return text
	}
	const echo, hello = "/v1/servers/demo/tools/echo:call", `{"arguments": {"message": "hello"}}`
	key := []string{"Authorization", "Bearer " + apiKey}
	expect(pod, 401, "POST", echo, hello)
	expect(pod, 200, "POST", echo, hello, key...)
	if c.Metrics != "" {
		expect(pod, 200, "GET", c.Metrics, "", "Authorization", "Bearer "+c.MetricsKey)
	}
	if c.ValkeyPassword != "" {
		if reply := output(t, exec.Command("valkey-cli", "-h", "127.0.0.1", "ping")); !strings.Contains(string(reply), "NOAUTH") {
			t.Errorf("Valkey asks for no password: %s", reply)
		}
		t.Setenv("REDISCLI_AUTH", c.ValkeyPassword)
	}
	if c.Valkey != nil {
		if counters := output(t, exec.Command("valkey-cli", "-h", "127.0.0.1", "info", "commandstats")); !strings.Contains(string(counters), "cmdstat_eval") {
			t.Errorf("the rate limit did not reach Valkey: %s", counters)
		}
		expect(pod, 200, "POST", echo, hello, append(key, "Idempotency-Key", "k")...)
		if settings := output(t, exec.Command("valkey-cli", "-h", "127.0.0.1", "config", "get", "appendonly")); !strings.Contains(string(settings), "yes") {
			t.Errorf("a restart of Valkey would lose its data: %s", settings)
		}
		var session struct{ SessionID string }
		check(t, json.Unmarshal([]byte(expect(pod, 200, "POST", "/v1/servers/demo/sessions", "{}", key...)), &session))
		other := harness.Serve(t, []string{"MCP_GRPC_API_KEY=" + apiKey, "MCP_GRPC_CLUSTER_KEY=" + clusterKey})
		expect(other.Endpoint, 200, "POST", echo, hello, append(key, "mcp-grpc-session", session.SessionID)...)
	}

	signal(t, bridge.Process, syscall.SIGTERM)
	if c.Lingers {
		awaitStatus(t, pod, c.Ready, 503)
		expect(pod, 200, "GET", c.Live, "")
		expect(pod, 200, "POST", echo, hello, key...)
	}
	select {
	case <-bridge.exited:
	case <-harness.Context(t).Done():
		t.Fatal("SIGTERM did not stop it")
	}
	if !bridge.ProcessState.Success() {
		t.Fatalf("it ended with %s", bridge.ProcessState)
	}
}
