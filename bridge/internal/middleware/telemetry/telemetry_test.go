package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, cfg config.Config, log io.Writer) *Telemetry {
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		t.Setenv(name, "")
	}
	cfg.Servers = map[string]config.Server{"demo": {}}
	cfg = cfg.WithDefaults()
	return New(cfg, NewLogger(log, cfg.Log, nil))
}

// router resolves an empty server, and fails as the tool's name says.
var router = core.HandlerFunc(func(_ context.Context, req *core.Request) (core.Result, error) {
	server := cmp.Or(req.Server, "demo")
	switch name := req.Params.Get("name"); {
	case name.Is("fails"):
		return core.Result{Server: server, Body: rawjson.Object{rawjson.M("isError", rawjson.True)}}, nil
	case name.Is("dies"):
		return core.Result{}, &core.Error{Reason: core.ServerDied, Message: "died on private", Server: server, MayHaveRun: true}
	case name.Is("odd"):
		return core.Result{}, core.Errorf(core.Reason(req.Method), "odd")
	}
	return core.Result{Server: server}, nil
})

func call(tool string) *core.Request {
	return &core.Request{Caller: &core.Caller{Front: "grpc"}, Method: mcp.CallTool,
		Params: rawjson.Object{rawjson.M("name", rawjson.String(tool)), rawjson.M("arguments", rawjson.Value(`{"a":"private"}`))}}
}

// run returns the requests as the router got them.
func (t *Telemetry) run(requests ...*core.Request) (passed []*core.Request) {
	for _, req := range requests {
		_, _ = t.Wrap(core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
			passed = append(passed, req)
			return router(ctx, req)
		})).Handle(context.Background(), req)
	}
	return passed
}

func TestMetrics(t *testing.T) {
	telemetry := open(t, config.Config{}, io.Discard)
	telemetry.WatchServers(func() []core.ServerStats {
		return []core.ServerStats{{Name: "added", State: "ready", Parked: 3, Restarts: 2}}
	})
	added := call("echo")
	added.Server = "added"
	telemetry.run(call("echo"), call("echo"), call("fails"), added)
	telemetry.WatchLoad(func() int { return 0 }, func() int { return 1 })
	for i := range 50 {
		req := call("odd")
		req.Server, req.Method = fmt.Sprint("invented\xff", i), fmt.Sprint("mcpgrpc/invented", i)
		telemetry.run(req)
	}
	page := httptest.NewRecorder()
	_, _ = telemetry.Wrap(core.HandlerFunc(func(context.Context, *core.Request) (core.Result, error) {
		telemetry.Handler().ServeHTTP(page, scrapeOf("key:prometheus"))
		return core.Result{}, nil
	})).Handle(t.Context(), added.Sibling(mcp.WatchTools))
	for _, want := range []string{
		`requests_total{front="grpc",method="tools/call",outcome="ok",server="demo"} 2`,
		`requests_total{front="grpc",method="tools/call",outcome="tool_error",server="demo"} 1`,
		`requests_total{front="grpc",method="tools/call",outcome="ok",server="added"} 1`,
		`requests_total{front="grpc",method="(other)",outcome="internal",server="(other)"} 50`,
		`request_duration_seconds_count{method="tools/call",server="demo"} 3`,
		`requests_in_flight 0`, `streams_open 1`, `server_state{server="added",state="ready"} 1`,
		`server_parked_calls{server="added"} 3`, `server_restarts_total{server="added"} 2`,
	} {
		if !strings.Contains(page.Body.String(), "\nmcp_grpc_"+want+"\n") {
			t.Errorf("no %s", want)
		}
	}
	if n := strings.Count(page.Body.String(), "\nmcp_grpc_requests_total"); n != 4 {
		t.Errorf("%d series, want 4", n)
	}
}

func TestAudit(t *testing.T) {
	varying := regexp.MustCompile(`time=\S+ level=INFO msg="tool call" | duration_us=\d+| request_id=\w{26}`)
	for mode, want := range map[string]string{
		"off":       "",
		"calls":     "principal=anonymous server=demo tool=echo outcome=ok\nprincipal=key:ci server=demo tool=dies outcome=server_died may_have_run=true cause=\"died on private\"\n",
		"arguments": `principal=anonymous server=demo tool=echo outcome=ok arguments="{\"a\":\"private\"}"` + "\n" + `principal=key:ci server=demo tool=dies outcome=server_died may_have_run=true arguments="{\"a\":\"private\"}" cause="died on private"` + "\n",
	} {
		var log bytes.Buffer
		dies := call("dies")
		dies.Caller.Principal = "key:ci"
		open(t, config.Config{Log: config.Log{Audit: mode}}, &log).run(call("echo"), dies, dies.Sibling(mcp.ListTools))
		if got := varying.ReplaceAllString(log.String(), ""); got != want {
			t.Errorf("%s: got\n%s", mode, got)
		}
	}
}

const (
	headerParent = "00-11111111111111111111111111111111-1111111111111111-01"
	metaParent   = "00-22222222222222222222222222222222-2222222222222222-01"
)

func traced(tool, header, meta string) *core.Request {
	req := call(tool)
	req.Caller.Header = http.Header{"Traceparent": {header}, "Tracestate": {"a=1"}, "Baggage": {"b=2"}}
	if meta != "" {
		req.Meta = rawjson.Object{rawjson.M(traceparent, rawjson.String(meta))}
	}
	return req
}

func TestTracePassesThroughWhenOff(t *testing.T) {
	for want, req := range map[string]*core.Request{
		`{"traceparent":"` + headerParent + `","tracestate":"a=1","baggage":"b=2"}`: traced("echo", headerParent, ""),
		`{"traceparent":"` + metaParent + `","baggage":"b=2"}`:                      traced("echo", headerParent, metaParent),
		`{"baggage":"b=2"}`: traced("echo", "rubbish", ""),
		`{}`:                call("echo"),
	} {
		if req := open(t, config.Config{}, io.Discard).run(req)[0]; string(req.Meta.JSON()) != want {
			t.Errorf("got %s, want %s", req.Meta.JSON(), want)
		}
	}
}

type collecting struct {
	collector.UnimplementedTraceServiceServer
	spans chan *tracepb.Span
}

func (c collecting) Export(_ context.Context, req *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, resource := range req.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans <- span
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestTraceReachesCollectorAndServer(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, spans := grpc.NewServer(), make(chan *tracepb.Span, 10)
	collector.RegisterTraceServiceServer(server, collecting{spans: spans})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	var log bytes.Buffer
	telemetry := open(t, config.Config{Tracing: config.Tracing{Endpoint: "http://" + listener.Addr().String()}}, &log)
	requests := []*core.Request{traced("echo", headerParent, ""), traced("dies", headerParent, metaParent), call("fails")}
	requests = telemetry.run(requests...)
	if err := telemetry.Shutdown(t.Context()); err != nil || len(spans) != 3 {
		t.Fatalf("%d spans, %v", len(spans), err)
	}
	for i, parent := range []string{"1111111111111111", "2222222222222222", ""} {
		span, req := <-spans, requests[i]
		id := hex.EncodeToString(span.TraceId)
		if hex.EncodeToString(span.ParentSpanId) != parent || !strings.HasPrefix(id, parent) || span.Name != "tools/call "+req.Name() ||
			(span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR) != (i > 0) || strings.Contains(span.String(), "private") {
			t.Errorf("span %d: %v", i, span)
		}
		if got := req.Meta.Get(traceparent).Text(); !strings.HasPrefix(got, fmt.Sprintf("00-%s-%x-", id, span.SpanId)) || !strings.Contains(log.String(), "trace_id="+id) {
			t.Errorf("the server got %s for %v; the log has %s", got, span, &log)
		}
	}
	if got := requests[0].Meta; !got.Get(tracestate).Is("a=1") || !got.Get(baggage).Is("b=2") {
		t.Errorf("the server got %s", got.JSON())
	}
}

func BenchmarkCall(b *testing.B) {
	for _, audit := range []string{"off", "calls"} {
		b.Run(audit, func(b *testing.B) {
			h, req := open(b, config.Config{Log: config.Log{Audit: audit}}, io.Discard).Wrap(router), call("echo")
			b.ReportAllocs()
			for b.Loop() {
				_, _ = h.Handle(context.Background(), req)
			}
		})
	}
}

func TestTheStandardVariablesTurnTracingOff(t *testing.T) {
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "TRUE", "OTEL_TRACES_EXPORTER": "none"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if tracing := newTracing(config.Tracing{Endpoint: "http://127.0.0.1:1"}, nil); tracing != nil {
				t.Errorf("got %v", tracing)
			}
		})
	}
}
