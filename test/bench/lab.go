//go:build linux

package main

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mcp-grpc/mcp-grpc/test/bench/profile"
)

// patience bounds each wait for a subject.
const patience = time.Minute

// lab builds and starts the programs that are measured.
type lab struct {
	*options
	// root is the checkout, bin has the programs, and work the configs and logs of this run.
	root, bin, work string
	// service is the gRPC service, remote the echo server on HTTP and bridge the other bridge, while calls are measured.
	service, remote, bridge *process
}

func newLab(o *options) (*lab, error) {
	root, err := filepath.Abs("..")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(root, "test", "bench")); err != nil {
		return nil, errors.New("run `make bench`, or `go run ./bench` in test/")
	}
	if o.profile != "" {
		if err := os.MkdirAll(o.profile, 0o750); err != nil {
			return nil, err
		}
	}
	bin := filepath.Join(root, ".cache", "bench")
	return &lab{options: o, root: root, bin: bin, work: filepath.Join(bin, fmt.Sprint("run-", os.Getpid()))}, nil
}

func (l *lab) build() error {
	own := []string{"./bench/echo", "./bench/ticker", "./bench/baseline", "./bench/service", "./bench/sdkproxy"}
	if l.profile != "" {
		own = append(own, "./bench/profiled")
	}
	for module, packages := range map[string][]string{".": {"./cmd/mcp-grpc"}, "test": own} {
		cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", l.bin + "/"}, packages...)...)
		cmd.Dir = filepath.Join(l.root, module)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %v: %w\n%s", packages, err, output)
		}
	}
	return nil
}

func (l *lab) program(name string) string { return filepath.Join(l.bin, name) }

// process is a running subject.
type process struct {
	// grpc and http are its addresses. A peer has one, under both names.
	grpc, http string
	pid        int
	started    time.Time
	exited     chan struct{}
	// profile is the start of the paths of its profiles, or "".
	profile string
	// build is the program of a bridge that was not built here, or "".
	build string
	// onStdio says that it is called on its pipes.
	onStdio       bool
	stdin, stdout *os.File
	// tls and bearer are what its callers need, if anything.
	tls    *tls.Config
	bearer string
	// cleanUp, if set, runs when it has ended.
	cleanUp func()
}

// freeAddresses returns two loopback addresses that nothing listens on.
func freeAddresses() (addresses [2]string, _ error) {
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return addresses, err
		}
		defer func() { _ = listener.Close() }()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}

// launch runs a command, with its output going to a file, and waits until it is ready.
func (l *lab) launch(name string, p *process, ready func() bool, command ...string) (*process, error) {
	log, err := os.Create(filepath.Join(l.work, name+".log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), profile.Variable+"="+p.profile, "MCP_GRPC_STATE_DIR="+filepath.Join(l.work, name))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	input, stdin, inErr := os.Pipe() // even supergateway ends when its input does
	stdout, output, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	defer func() { _, _ = input.Close(), output.Close() }()
	cmd.Stdin, p.stdin, p.stdout = input, stdin, stdout
	if p.onStdio {
		cmd.Stdout = output
	}
	p.started, p.exited = time.Now(), make(chan struct{})
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // an early end shows as a failed call
		_, _ = stdin.Close(), stdout.Close()
		if p.cleanUp != nil {
			p.cleanUp()
		}
	}()
	for limit := time.After(patience); !p.onStdio && !ready(); {
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s ended: %s", name, cmd.ProcessState)
		case <-limit:
			p.stop()
			return nil, fmt.Errorf("%s was not ready in %v", name, patience)
		case <-time.After(time.Millisecond):
		}
	}
	return p, nil
}

// stop kills the process. Its echo servers end with their input.
func (p *process) stop() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *process) signal(s syscall.Signal) {
	select {
	case <-p.exited:
	default:
		_ = syscall.Kill(p.pid, s) // it may just have ended
	}
}

// startProgram runs a program that listens on one address, or on its pipes if that is "-".
func (l *lab) startProgram(name string, p *process, command func(address string) []string) (*process, error) {
	addresses, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	address := addresses[0]
	if p.onStdio {
		address = "-"
	}
	p.grpc, p.http = address, address
	return l.launch(name, p, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, command(address)...)
}

func (l *lab) echoServer(args ...string) map[string]any {
	return map[string]any{"command": l.program("echo"), "args": append([]string{"-era", l.era}, args...)}
}

// echoServers returns the mcpServers of a config: "s", and then "s1" and so on.
func (l *lab) echoServers(count int, args ...string) map[string]any {
	servers := map[string]any{}
	for name := "s"; len(servers) < count; name = fmt.Sprint("s", len(servers)) {
		servers[name] = l.echoServer(args...)
	}
	return servers
}

// startBridge serves servers, or with none the demo. With a prefix for profiles it runs
// the program that can write them.
func (l *lab) startBridge(name string, servers map[string]any, prefix string) (*process, error) {
	var config map[string]any
	if servers != nil {
		config = map[string]any{"mcpServers": servers}
	}
	return l.startConfigured(name, &process{profile: prefix}, config)
}

func (l *lab) startConfigured(name string, p *process, config map[string]any) (*process, error) {
	addresses, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	p.grpc, p.http = addresses[0], addresses[1]
	program := cmp.Or(p.build, l.program("mcp-grpc"))
	command := []string{program, "serve", "--grpc", p.grpc, "--http", p.http}
	if p.onStdio {
		command, p.profile = []string{program, "stdio"}, ""
	}
	if config != nil {
		path := filepath.Join(l.work, name+".json")
		config["grpc"], config["http"] = p.grpc, p.http
		text, err := json.Marshal(config)
		if err := errors.Join(err, os.WriteFile(path, text, 0o600)); err != nil {
			return nil, err
		}
		if command = append(command, "--config", path); p.profile != "" {
			command = []string{l.program("profiled"), path}
		}
	}
	return l.launch(name, p, func() bool {
		conn := p.dial()
		defer conn.close()
		return conn.exchange([]byte("GET /readyz HTTP/1.1\r\nHost: "+p.http+"\r\n\r\n"), new([]byte)) == nil
	}, command...)
}
