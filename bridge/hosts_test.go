package bridge_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// pipedHost is a modern host on stdio that reads only when the test does.
type pipedHost struct {
	in  io.WriteCloser
	out *bufio.Reader
}

func (r *rig) pipe() pipedHost {
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	context.AfterFunc(r.ctx, func() { _, _ = toBridge.Close(), fromBridge.Close() })
	go func() {
		_ = r.ServeStdio(r.ctx, in, out)
		_ = out.Close()
	}()
	return pipedHost{toBridge, bufio.NewReader(fromBridge)}
}

func (h pipedHost) request(id int, method, params string) {
	_, _ = fmt.Fprintf(h.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s,"_meta":{"progressToken":1,`+
		`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`+"\n", id, method, params, modern)
}

func TestAHostThatDoesNotReadCannotKeepStdioRunning(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	defer toBridge.Close()
	defer fromBridge.Close()
	ctx, stop := context.WithCancel(r.ctx)
	done := make(chan error, 1)
	go func() { done <- r.ServeStdio(ctx, in, out) }()
	must(io.WriteString(toBridge, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n"))(t)
	must(fromBridge.Read(make([]byte, 1)))(t) // the rest of the response is never read
	stop()
	select {
	case err := <-done:
		equal(t, err, context.Canceled)
	case <-r.ctx.Done():
		t.Fatal("ServeStdio outlived its context")
	}
}

func TestNothingMoreIsSentForACancelledRequest(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	h := r.pipe()
	h.request(1, "tools/call", `"name":"chatter","arguments":{"steps":500}`)
	r.journal.Await(t, "chattered", 1)
	must(h.out.ReadString('\n'))(t)
	for range 3 { // the third line is read only once the first has been handled
		must(io.WriteString(h.in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`+"\n"))(t)
	}
	equal(t, h.in.Close(), nil)
	if n := strings.Count(string(must(io.ReadAll(h.out))(t)), "\n"); n > 1 { // one was being written
		t.Fatalf("%d messages came after the cancellation", n)
	}
}

func TestADrainEndsSubscriptionsGracefully(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	var hosts []pipedHost
	for range 4 {
		h := r.pipe()
		for id := range 20 {
			h.request(id, "subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
			line := must(h.out.ReadString('\n'))(t)
			for strings.Contains(line, toolsChanged) { // as it is after a slow start
				line = must(h.out.ReadString('\n'))(t)
			}
			contains(t, line, "acknowledged")
		}
		hosts = append(hosts, h)
	}
	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() { _ = r.Shutdown(r.ctx) })
	for _, h := range hosts {
		equal(t, strings.Count(string(must(io.ReadAll(h.out))(t)), `"resultType":"complete"`), 20)
	}
}

func TestARefusedNotificationGetsAnHTTPError(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, nil)
	for _, headers := range [][]string{{"Mcp-Protocol-Version", modern}, {"Mcp-Session-Id", r.connect("http", legacy, "", "").sessionID}} {
		for method, want := range map[string]int{"tools/call": 400, "notifications/x": 202, "notifications/cancelled": 202, "notifications/progress": 202} {
			code, _ := r.Fetch(t, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","method":"`+method+`","params":{"name":"echo"}}`, headers...)
			equal(t, fmt.Sprint(method, code), fmt.Sprint(method, want))
		}
	}
	code, _ := r.Fetch(t, http.MethodPost, "/mcp/nope", `{"jsonrpc":"2.0","method":"notifications/x"}`, "Mcp-Protocol-Version", modern)
	equal(t, code, http.StatusNotFound)
}

func TestALegacyTasksNotificationsNameIt(t *testing.T) {
	t.Parallel()
	h := startOne(t, modern, nil).connect("grpc", legacy, "", "")
	id := str(h.result("tools/call", `{"name":"hang","task":{},"_meta":{"progressToken":1}}`), "task", "taskId")
	equal(t, str(h.awaitNote("notifications/progress"), "params", "_meta", "io.modelcontextprotocol/related-task", "taskId"), id)
	equal(t, str(h.result("tasks/cancel", `{"taskId":"`+id+`"}`), "status"), "cancelled")
}

func TestALegacySubscriptionThatEndedCanBeMadeAgain(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern))
	r := start(t, cfg)
	h := r.connect("grpc", legacy, "", "")
	subscribe := func() any { return h.request(h.ctx, "resources/subscribe", object{"uri": "test://a"}) }
	equal(t, at(subscribe(), "error"), nil)
	denying := cfg
	denying.Rules = []config.Rule{{Deny: true}}
	equal(t, r.Reload(denying), nil)
	harness.Until(t, "the subscription is refused", func() bool { return at(subscribe(), "error") != nil })
	equal(t, r.Reload(cfg), nil)
	equal(t, at(subscribe(), "error"), nil)
	h.result("tools/call", `{"name":"touch","arguments":{"uri":"test://a"}}`)
	h.awaitNote("notifications/resources/updated")
}

func TestATypedCallToNoToolIsAuditedAndLimited(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) {
		cfg.Rules = []config.Rule{{}, {Tools: []string{"info"}, Deny: true}}
		cfg.Limits.RequestsPerMinute, cfg.Limits.Burst = 1, 3
	})
	conn := r.Dial(t)
	for _, c := range []struct{ method, want string }{
		{"s.v1.Tools/Info", "TOOL_NOT_FOUND"}, {"s.v1.Tools/Nothing", "TOOL_NOT_FOUND"},
		{"nope.v1.Tools/Echo", "SERVER_NOT_FOUND"}, {"s.v1.Tools/Other", "RATE_LIMITED"},
	} {
		wantReason(t, conn.Invoke(r.ctx, "/mcpgrpc.tools."+c.method, new(emptypb.Empty), new(emptypb.Empty)), c.want)
		r.Log.Await(t, c.method)
	}
	contains(t, r.Log.String(), "server=s tool=/mcpgrpc.tools.s.v1.Tools/Info outcome=tool_not_found")
	equal(t, r.journal.Lines("run"), nil)
}

func TestATypedCallThatIsNeverMadeIsAudited(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(cfg *bridge.Config, _ *config.Server) {
		cfg.Servers["broken"] = config.Server{Command: filepath.Join(t.TempDir(), "missing")}
	})
	conn := r.Dial(t)
	for _, c := range []struct {
		ctx                  context.Context
		method, reason, line string
	}{
		{r.ctx, "broken.v1.Tools/Echo", "SERVER_UNAVAILABLE", "server=broken tool=/mcpgrpc.tools.broken.v1.Tools/Echo"},
		{r.ctx, "s.v1.Tools/Echo", "SCHEMA_MISMATCH", "server=s tool=echo"},
		{r.with("mcp-grpc-session", "gone").ctx, "s.v1.Tools/Info", "SESSION_NOT_FOUND", "tool=/mcpgrpc.tools.s.v1.Tools/Info"},
	} {
		wantReason(t, conn.Invoke(c.ctx, "/mcpgrpc.tools."+c.method, wrapperspb.String("of no field"), new(emptypb.Empty)), c.reason)
		r.Log.Await(t, c.line+" outcome="+strings.ToLower(c.reason))
	}
	equal(t, r.journal.Lines("run"), nil)
}

func TestAClosedSessionLeavesNoSubscriptionOnASharedProcess(t *testing.T) {
	t.Parallel()
	r := startOne(t, modern, func(_ *bridge.Config, s *config.Server) { s.State = config.StateSingle })
	listens := func() int { return integer(r.info(), "listens") }
	r.toolNames("s", "") // all who list share one subscription
	before := listens()
	for range 3 {
		session, id := r.session("")
		session.toolNames("s", "")
		must(session.sessions.CloseSession(session.ctx, &pb.CloseSessionRequest{SessionId: id}))(t)
	}
	harness.Until(t, "the subscriptions end", func() bool { return listens() == before })
}

func TestALegacyHostsNextStreamReportsWhatItMayHaveMissed(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		h := startOne(t, revision, nil).connect("http", legacy, "", "")
		resp := must(h.Do(h.ctx, http.MethodGet, httpPath, "", "Mcp-Session-Id", h.sessionID, "Accept", "text/event-stream"))(t)
		defer resp.Body.Close()
		for lines, line := bufio.NewReader(resp.Body), ""; !strings.Contains(line, "notifications/tools/list_changed"); {
			line = must(lines.ReadString('\n'))(t)
		}
	})
}
