package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// terminal runs the real binary as a client of the bridge at addr.
type terminal struct {
	t         *testing.T
	addr, dir string
	env       []string
}

func terminalAt(t *testing.T, addr string) terminal {
	return terminal{t: t, addr: addr, dir: t.TempDir()}
}

func terminalFor(t *testing.T, servers map[string]config.Server) terminal {
	harness.Binary(t) // built before anything waits for it
	b := harness.Start(t, bridge.Config{Servers: servers})
	<-b.Ready()
	return terminalAt(t, b.GRPC)
}

// running is a command that has been started.
type running struct {
	*exec.Cmd
	t           *testing.T
	out, errOut *harness.Log
}

func (c terminal) command(args ...string) running {
	binary := harness.Binary(c.t)
	r := running{exec.CommandContext(harness.Context(c.t), binary, args...), c.t, new(harness.Log), new(harness.Log)}
	r.Dir, r.Stdout, r.Stderr = c.dir, r.out, r.errOut
	r.Env = append(append(os.Environ(), "MCP_GRPC_ADDR="+c.addr, "MCP_GRPC_API_KEY="), c.env...)
	return r
}

func (r running) start() running {
	r.t.Helper()
	if err := r.Start(); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (c terminal) run(input string, args ...string) running {
	c.t.Helper()
	r := c.command(args...)
	r.Stdin = strings.NewReader(input)
	return r.start()
}

// ends waits for an exit status, and checks that each text is in one of the outputs and that
// neither could control a terminal. It returns standard output.
func (r running) ends(status int, texts ...string) string {
	r.t.Helper()
	_ = r.Wait() // ProcessState has the outcome
	both := r.out.String() + r.errOut.String()
	if got := r.ProcessState.ExitCode(); got != status {
		r.t.Errorf("%q ended with %d, want %d:\n%s", r.Args[1:], got, status, both)
	}
	for _, text := range texts {
		if !strings.Contains(both, text) {
			r.t.Errorf("%q did not print %q:\n%s", r.Args[1:], text, both)
		}
	}
	if strings.ContainsAny(both, "\x1b\a\u009b\u202e") {
		r.t.Errorf("%q printed a control character: %q", r.Args[1:], both)
	}
	return r.out.String()
}

func (r running) interrupt() running {
	r.t.Helper()
	if err := r.Process.Signal(os.Interrupt); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// serveTools serves a ToolService on loopback until the test ends.
func serveTools(t *testing.T, service pb.ToolServiceServer) string {
	server, listener := grpc.NewServer(), harness.Listen(t)
	pb.RegisterToolServiceServer(server, service)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// hangUp returns an address that closes each connection at once.
func hangUp(t *testing.T) string {
	listener, done := harness.Listen(t), make(chan struct{})
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}
