//go:build linux

// Package cluster_test runs three replicas behind nginx, and starts the bridge as the
// deployment files do.
package cluster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const clusterKey = "the-cluster-key-of-this-test"

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+".new", []byte(text), 0o644), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

func deployFile(name string) string { return filepath.Join(harness.Root(), "examples", "deploy", name) }

// daemon is a program that runs until it is stopped or the test ends.
type daemon struct {
	*exec.Cmd
	log    *harness.Log
	exited chan struct{}
}

func run(t *testing.T, cmd *exec.Cmd) *daemon {
	t.Helper()
	d := &daemon{cmd, new(harness.Log), make(chan struct{})}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = d.log, d.log, true
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(d.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		d.kill()
		if text := d.log.String(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", cmd.Args[0], text[max(0, len(text)-2000):])
		}
	})
	return d
}

func (d *daemon) kill() {
	select {
	case <-d.exited:
	default:
		_ = syscall.Kill(-d.Process.Pid, syscall.SIGKILL) // its own group, which has nginx's workers
		<-d.exited
	}
}

// await waits until the log has said a text count times.
func (d *daemon) await(t *testing.T, text string, count int) {
	t.Helper()
	harness.Until(t, d.Args[0]+" says "+text, func() bool {
		select {
		case <-d.exited:
			t.Fatalf("%s ended: %s", d.Args[0], d.ProcessState)
		default:
		}
		return strings.Count(d.log.String(), text) >= count
	})
}

// newHost returns a loopback address that nothing else uses, so that a port which is given up
// stays free. Each replica has its own, as a pod has.
func newHost() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()>>8&127, os.Getpid()&255, 1+hosts.Add(1)%250)
}

var hosts atomic.Int64

func freeAddress() string {
	listener := must(net.Listen("tcp", newHost()+":0"))
	defer listener.Close()
	return listener.Addr().String()
}

func startValkey(t *testing.T, address string) *daemon {
	host, port, _ := net.SplitHostPort(address)
	d := run(t, exec.Command("valkey-server", "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir()))
	d.await(t, "Ready to accept connections", 1)
	return d
}

// rig is three replicas, nginx and Valkey. Its Endpoint is nginx's.
type rig struct {
	harness.Endpoint
	t             *testing.T
	tools         pb.ToolServiceClient
	dir           string
	settings      object
	replicas      []*harness.Process
	nginx, valkey *daemon
	valkeyAddress string
	reloads       int
}

// newRig serves a server of each era, named legacy and modern, with more settings.
func newRig(t *testing.T, settings object) *rig {
	r := &rig{Endpoint: harness.Endpoint{GRPC: freeAddress(), HTTP: "http://" + freeAddress()}, t: t, dir: t.TempDir(), settings: settings, valkeyAddress: freeAddress()}
	r.valkey = startValkey(t, r.valkeyAddress)
	r.configure(0)
	for range 3 {
		r.replicas = append(r.replicas, r.startReplica())
	}
	r.balance(r.replicas...)
	r.tools = pb.NewToolServiceClient(r.Dial(t))
	return r
}

// configure writes the config, in which the modern server has some more tools.
func (r *rig) configure(moreTools int) {
	legacy, modern := harness.Server(harness.Legacy), harness.Server(harness.Modern, "-tools", fmt.Sprint(moreTools))
	servers := object{}
	if more, ok := r.settings["mcpServers"].(object); ok {
		servers = more
	}
	servers["legacy"] = object{"command": legacy.Command, "args": legacy.Args}
	servers["modern"] = object{"command": modern.Command, "args": modern.Args}
	r.settings["mcpServers"] = servers
	r.settings["log"] = object{"audit": "off"}
	write(r.t, filepath.Join(r.dir, "config.json"), string(must(json.Marshal(r.settings))))
}

func (r *rig) startReplica() *harness.Process {
	address := newHost() + ":0"
	p := harness.Serve(r.t, []string{"MCP_GRPC_CLUSTER_KEY=" + clusterKey, "MCP_GRPC_REDIS=redis://" + r.valkeyAddress},
		"--config", filepath.Join(r.dir, "config.json"), "--grpc", address, "--http", address)
	awaitStatus(r.t, p.Endpoint, "/readyz", 200)
	return p
}

func awaitStatus(t *testing.T, e harness.Endpoint, path string, want int) {
	t.Helper()
	harness.Until(t, fmt.Sprintf("%s says %d", path, want), func() bool {
		resp, err := e.Do(t.Context(), "GET", path, "")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == want
	})
}

const nginxFrame = `daemon off; pid nginx.pid; error_log stderr notice;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	add_header X-Replica $upstream_addr always;
	%s
}`

// balance has nginx send new requests to these replicas alone. Its config is the compose
// file's, with other addresses.
func (r *rig) balance(replicas ...*harness.Process) {
	text := string(must(os.ReadFile(deployFile("compose/nginx.conf"))))
	replace := func(pattern, with string) {
		found := regexp.MustCompile(pattern)
		if !found.MatchString(text) {
			r.t.Fatalf("nginx.conf has no %s", pattern)
		}
		text = found.ReplaceAllLiteralString(text, with)
	}
	var grpcServers, httpServers string
	for _, p := range replicas {
		grpcServers += "server " + p.GRPC + " fail_timeout=1s;\n"
		httpServers += "server " + strings.TrimPrefix(p.HTTP, "http://") + " fail_timeout=1s;\n"
	}
	replace(`(server bridge\d:50051 fail_timeout=1s;\s*)+`, grpcServers)
	replace(`(server bridge\d:8080 fail_timeout=1s;\s*)+`, httpServers)
	replace(`listen 50051`, "listen "+r.GRPC)
	// A reload closes nginx's idle connections, just as a client may send on one.
	replace(`listen 8080`, "keepalive_timeout 0; listen "+strings.TrimPrefix(r.HTTP, "http://"))
	write(r.t, filepath.Join(r.dir, "nginx.conf"), fmt.Sprintf(nginxFrame, text))
	if r.nginx == nil {
		program, err := exec.LookPath("nginx")
		if err != nil {
			program = "/usr/sbin/nginx" // which Debian keeps off a user's PATH
		}
		r.nginx = run(r.t, exec.Command(program, "-e", "stderr", "-p", r.dir, "-c", "nginx.conf"))
		r.nginx.await(r.t, "start worker processes", 1)
		return
	}
	r.reloads++
	signal(r.t, r.nginx.Process, syscall.SIGHUP)
	r.nginx.await(r.t, "gracefully shutting down", r.reloads)
}

func signal(t *testing.T, p *os.Process, s os.Signal) {
	t.Helper()
	if err := p.Signal(s); err != nil {
		t.Fatal(err)
	}
}
