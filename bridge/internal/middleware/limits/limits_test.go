package limits

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func filled(l config.Limits) config.Limits { return config.Config{Limits: l}.WithDefaults().Limits }

// lines is a log whose entries can be waited for.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func open(t *testing.T, c config.Limits, redisURL string) (*Limits, lines) {
	log := make(lines, 100)
	l, err := New(filled(c), redisURL, slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l, log
}

func request(principal, method string, size int) *core.Request {
	return &core.Request{Caller: &core.Caller{Principal: principal}, Method: method,
		Params: rawjson.Object{rawjson.M("arguments", rawjson.String(strings.Repeat("x", size)))}}
}

// during runs then while req is in progress.
func during(ctx context.Context, l *Limits, req *core.Request, then func()) error {
	_, err := behind(l, core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) {
		then()
		return core.Result{}, nil
	})).Handle(ctx, req)
	return err
}

func expect(t *testing.T, l *Limits, req *core.Request, reason core.Reason) (retryAfter time.Duration) {
	t.Helper()
	err := core.AsError(during(t.Context(), l, req, func() {}))
	if err == nil && reason == "" {
		return 0
	}
	if err == nil || err.Reason != reason || err.MayHaveRun || (err.RetryAfter > 0) == (reason == core.RequestTooLarge) {
		t.Fatalf("want %q, got %#v", reason, err)
	}
	return err.RetryAfter
}

func TestRequestsInProgress(t *testing.T) {
	const large = 600 << 10
	call, listen := mcp.CallTool, mcp.Listen
	for name, c := range map[string]struct {
		limits                config.Limits
		held, refused, passes *core.Request
	}{
		"calls":     {config.Limits{MaxCalls: 1}, request("a", call, 0), request("b", call, 0), request("a", listen, 0)},
		"streams":   {config.Limits{MaxStreams: 1}, request("a", listen, 0), request("b", mcp.WatchTools, 0), request("a", call, 0)},
		"principal": {config.Limits{CallsPerPrincipal: 1}, request("a", call, 0), request("a", call, 0), request("b", call, 0)},
		"bytes":     {config.Limits{MaxBufferedBytes: large + 100}, request("a", call, large), request("b", call, large), request("a", call, 60<<10)},
	} {
		t.Run(name, func(t *testing.T) {
			l, _ := open(t, c.limits, "")
			err := during(t.Context(), l, c.held, func() {
				l.Update(filled(c.limits))
				expect(t, l, c.refused, core.TooManyCalls)
				expect(t, l, c.passes, "")
				abandon := c.refused.Clone()
				abandon.Method, abandon.Abandon = mcp.CallTool, true
				for _, free := range []*core.Request{abandon, c.refused.Sibling(mcp.CloseSession)} {
					expect(t, l, free, "")
				}
			})
			expect(t, l, c.refused, "")
			if err != nil || l.byPrincipal.Used() != 0 || l.calls.Len()+l.Streams()+l.budget.Used() != 0 {
				t.Errorf("something is still held, or %v", err)
			}
		})
	}
}

func TestAPlainCallAllocatesOnlyItsContext(t *testing.T) {
	l, _ := open(t, config.Limits{}, "")
	h := l.Begin(core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) { return core.Result{}, nil }))
	req := request("", mcp.CallTool, 100)
	if n := testing.AllocsPerRun(100, func() { _, _ = h.Handle(context.Background(), req) }); n > 3 {
		t.Errorf("%v allocations", n)
	}
}

func TestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config.Limits{RequestsPerMinute: 6, Burst: 2}
		l, _ := open(t, c, "")
		a, forwarded := request("a", mcp.CallTool, 0), request("a", mcp.CallTool, 0)
		forwarded.Caller.Forwarded = true
		expect(t, l, a, "")
		expect(t, l, a, "")
		l.Update(filled(c))
		wait := expect(t, l, a, core.RateLimited)
		expect(t, l, forwarded, "")
		expect(t, l, request("b", mcp.CallTool, 0), "")
		time.Sleep(wait - 2*time.Millisecond)
		expect(t, l, a, core.RateLimited)
		time.Sleep(2 * time.Millisecond)
		expect(t, l, a, "")
		l.Update(filled(config.Limits{}))
		expect(t, l, a, "")
	})
}

func TestFallsBackWhenTheSharedLimiterStalls(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0") // never accepts
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	l, log := open(t, config.Limits{RequestsPerMinute: 1, Burst: 8}, "redis://:hunter2@"+silent.Addr().String())
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if err := during(t.Context(), l, request("a", mcp.CallTool, 0), func() {}); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	expect(t, l, request("a", mcp.CallTool, 0), core.RateLimited)
	if line := <-log; len(log) != 0 || !strings.Contains(line, "is down") || strings.Contains(line, "hunter2") {
		t.Errorf("logged %q and %d more", line, len(log))
	}
	if _, err := New(config.Limits{}, "redis://:hunter2@host:port", slog.Default()); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad URL gave %v", err)
	}
}

func TestHTTPBodies(t *testing.T) {
	const large = 600 << 10
	l, _ := open(t, config.Limits{MaxBufferedBytes: 1 << 20, MaxMessageBytes: 700 << 10}, "")
	left := make(chan struct{}, 10)
	inner := l.HTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := during(r.Context(), l, request("a", mcp.CallTool, len(body)), func() {}); err != nil {
			t.Errorf("the body was counted twice: %v", err)
		}
		_, _ = w.Write(body)
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(w, r)
		left <- struct{}{}
	}))
	defer server.Close()
	post := func(size int, chunked bool, want int) {
		t.Helper()
		sent := bytes.Repeat([]byte("0123456"), size/7)
		var body io.Reader = bytes.NewReader(sent)
		if chunked {
			body = io.MultiReader(body)
		}
		resp, err := server.Client().Post(server.URL, "", body)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		<-left
		if resp.StatusCode != want || want == 200 && !bytes.Equal(got, sent) || want == 429 && resp.Header.Get("Retry-After") == "" {
			t.Errorf("%d bytes, chunked %v: %d, want %d: %.200s", size, chunked, resp.StatusCode, want, got)
		}
	}
	// announce sends only the head of a request, and waits until the body is asked for or refused.
	announce := func(size int, want string) net.Conn {
		t.Helper()
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", size)
		if line, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, want) {
			t.Errorf("before a body of %d bytes: %q, want %s", size, line, want)
		}
		return conn
	}

	// An upload holds only what it has sent.
	stalled := announce(large, "100")
	post(large, false, 200)
	_, _ = stalled.Write(make([]byte, large-1))
	for l.budget.Used() < large {
		if len(left) > 0 {
			t.Fatal("the upload was ended")
		}
		runtime.Gosched()
	}
	for size, want := range map[int]string{large: "429", 800 << 10: "413"} {
		_ = announce(size, want).Close()
		<-left
	}
	post(large, true, 429)
	post(1000, true, 200)
	post(1000, false, 200)
	_ = stalled.Close()
	<-left
	post(large, false, 200)
	post(large, true, 200)
	post(800<<10, true, 413)
	expect(t, l, request("a", mcp.CallTool, 2<<20), core.RequestTooLarge)
	if used := l.budget.Used(); used != 0 {
		t.Errorf("%d bytes are still held", used)
	}
}

// behind returns next behind the limits, as the bridge's chains have it.
func behind(l *Limits, next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if mcp.IsLongLived(req.Method) {
			return l.BeginStream(next).Handle(ctx, req)
		}
		return l.Begin(next).Handle(ctx, req)
	})
}
