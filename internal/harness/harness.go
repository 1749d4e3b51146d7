// Package harness starts bridges and test servers for tests, on real sockets and as real
// processes. A test package that uses it calls [Main] from TestMain.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/demo"
	"github.com/mcp-grpc/mcp-grpc/internal/testserver"
)

// Patience is how long a test waits for something that should happen.
const Patience = time.Minute

// The newest revision of each era.
const (
	Legacy = "2025-11-25"
	Modern = "2026-07-28"
)

// Main runs the tests and checks for leaked goroutines. Started by [Server] or [Demo], the
// test binary is that server instead.
func Main(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "testserver" || os.Args[1] == "demo") {
		var err error
		if os.Args[1] == "demo" {
			err = demo.Serve(context.Background(), os.Stdin, os.Stdout)
		} else {
			err = testserver.Run(os.Args[2:])
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		syscall.Exit(0) // os.Exit(0) lingers for a second under the race detector
	}
	// No command that a test starts may use the user's own state directory.
	state, err := os.MkdirTemp("", "mcp-grpc-state")
	if err = errors.Join(err, os.Setenv("MCP_GRPC_STATE_DIR", state)); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		removeBinary()
		_ = os.RemoveAll(state)
		os.Exit(status)
	}))
}

func self() string {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return path
}

// Server returns the config of a test server of a revision, with more of its flags.
func Server(revision string, flags ...string) config.Server {
	return config.Server{Command: self(), Args: append([]string{"testserver", "-revision", revision}, flags...)}
}

// Demo returns the config of the demo server.
func Demo() config.Server { return config.Server{Command: self(), Args: []string{"demo"}} }

// One returns the config of a bridge with one server, named "s".
func One(server config.Server) bridge.Config {
	return bridge.Config{Servers: map[string]config.Server{"s": server}}
}

// Context returns a context that ends with the test, or after [Patience].
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	timer := time.AfterFunc(Patience, cancel) // no deadline, which would travel with each call
	t.Cleanup(func() { timer.Stop(); cancel() })
	return ctx
}

// Endpoint is where a running bridge listens.
type Endpoint struct {
	// GRPC is host:port, and HTTP a URL with no path.
	GRPC, HTTP string
	// Log is what the bridge has logged.
	Log *Log
}

// Dial returns a plain-text connection that is closed with the test.
func (e Endpoint) Dial(t testing.TB, opts ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(e.GRPC, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1 << 30)),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Client makes HTTP requests and keeps no connection open.
var Client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Do sends an HTTP request, with headers given as name, value, name, value.
func (e Endpoint) Do(ctx context.Context, method, path, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.HTTP+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	return Client.Do(req)
}

// Fetch is [Endpoint.Do] for a response that ends by itself.
func (e Endpoint) Fetch(t testing.TB, method, path, body string, headers ...string) (status int, text string) {
	t.Helper()
	resp, err := e.Do(Context(t), method, path, body, headers...)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	content, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(content)
}

// AwaitServers waits until the named servers have started. Neither a request to all servers nor
// readiness waits for a slow one for more than a few seconds.
func (e Endpoint) AwaitServers(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if strings.Contains(name, " ") {
			name = strconv.Quote(name)
		}
		e.Log.Await(t, `msg="server ready" server=`+name+" ")
	}
}

// Bridge is a bridge in the test's own process.
type Bridge struct {
	Endpoint
	*bridge.Bridge
	// Stop drains the bridge and waits for it, as SIGTERM does.
	Stop func()
}

// Start serves a bridge on loopback until the test ends. It does not wait for the servers.
func Start(t testing.TB, cfg bridge.Config, opts ...bridge.Option) *Bridge {
	t.Helper()
	return StartAt(t, Listen(t), cfg, opts...)
}

// StartReady is [Start] for a test that asks all servers at once. It waits for each, since a list leaves a slow one out.
func StartReady(t testing.TB, cfg bridge.Config) *Bridge {
	t.Helper()
	b := Start(t, cfg)
	for name := range cfg.Servers {
		b.AwaitServers(t, name)
	}
	return b
}

// StartAt is [Start] with a listener for gRPC.
func StartAt(t testing.TB, grpcListener net.Listener, cfg bridge.Config, opts ...bridge.Option) *Bridge {
	t.Helper()
	httpListener := Listen(t)
	cfg.GRPC, cfg.HTTP = grpcListener.Addr().String(), httpListener.Addr().String()
	if cfg.StateDir == "" {
		cfg.StateDir = t.TempDir()
	}
	log := newLog(t)
	b, err := bridge.New(cfg, append(opts, bridge.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))))...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- b.Serve(ctx, grpcListener, httpListener) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = b.Shutdown(ctx) // which hurries it
		stop()
	})
	return &Bridge{Endpoint{cfg.GRPC, "http://" + cfg.HTTP, log}, b, stop}
}

// Listen returns a listener on a free loopback port.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// Until waits for a condition that nothing signals, such as the end of another's child process.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for limit := time.After(Patience); !holds(); {
		select {
		case <-ticker.C:
		case <-limit:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Log collects output, and shows its end if the test fails.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func newLog(t testing.TB) *Log {
	log := new(Log)
	t.Cleanup(func() {
		if text := log.String(); t.Failed() {
			t.Log("the bridge's log ends:\n" + text[max(0, len(text)-4000):])
		}
	})
	return log
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await waits until the log contains text.
func (l *Log) Await(t testing.TB, text string) {
	t.Helper()
	Until(t, "the log says "+text, func() bool { return strings.Contains(l.String(), text) })
}
