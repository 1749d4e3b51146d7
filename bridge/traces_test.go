package bridge_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

type spanCollector struct {
	collector.UnimplementedTraceServiceServer
	spans chan *tracepb.Span
}

func (c spanCollector) Export(_ context.Context, req *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, resource := range req.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.spans <- span
			}
		}
	}
	return new(collector.ExportTraceServiceResponse), nil
}

// collectSpans returns the address of a collector.
func collectSpans(t *testing.T) (string, chan *tracepb.Span) {
	listener, server, spans := harness.Listen(t), grpc.NewServer(), make(chan *tracepb.Span, 100)
	collector.RegisterTraceServiceServer(server, spanCollector{spans: spans})
	go func() { _ = server.Serve(listener) }() // Stop ends it
	t.Cleanup(server.Stop)
	return listener.Addr().String(), spans
}

func TestNoTracingVariableStopsTheBridge(t *testing.T) {
	address, spans := collectSpans(t)
	_, port, _ := net.SplitHostPort(address)
	for _, c := range []struct{ endpoint, insecure, warning string }{
		{"localhost:" + port, "", ""},
		{" " + address + "\n", "TRUE", ""},
		{"http://" + address, "false", ""},
		{address, "false", "traces"}, // with TLS, which the collector lacks
		{"grpc://" + address, "", "no traces are sent"},
		{"%", "", "no traces are sent"},
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.endpoint)
		t.Setenv("OTEL_EXPORTER_OTLP_INSECURE", c.insecure)
		t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "soon")
		t.Setenv("OTEL_TRACES_SAMPLER", "xray")
		b := harness.Start(t, harness.One(harness.Server(modern)))
		b.Fetch(t, http.MethodGet, "/v1/servers", "")
		b.Stop()
		contains(t, b.Log.String(), c.warning)
		if (len(spans) > 0) != (c.warning == "") {
			t.Errorf("%+v: %d spans", c, len(spans))
		}
		for len(spans) > 0 {
			<-spans
		}
	}
}

func TestSpansFollowTheConventionsForMCP(t *testing.T) {
	t.Parallel()
	address, spans := collectSpans(t)
	cfg := harness.One(harness.Server(modern))
	cfg.Tracing.Endpoint = "http://" + address
	b := harness.Start(t, cfg)
	resp := must(b.Do(harness.Context(t), http.MethodPost, "/mcp/s", `{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`))(t)
	_ = resp.Body.Close()
	// Each has the operation, URI, status code, error type and whether the span failed.
	want := map[string]string{}
	for _, c := range [][4]string{
		{`1`, "tools/call", `{"name": "echo"}`, "execute_tool|||| false"},
		{`"a\u0062"`, "tools/call", `{"name": "ecoh"}`, "execute_tool||-32602|| false"},
		{`3`, "tools/call", `{"name": "reply", "arguments": {"text": "\"result\": {\"isError\": true}"}}`, "execute_tool|||tool_error| true"},
		{`4`, "tools/call", `{"name": "reply", "arguments": {"text": "\"error\": {\"code\": -7, \"message\": \"no\"}"}}`, "execute_tool||-7|-7| true"},
		{`5`, "resources/read", `{"uri": "db://ada:secret@host/a@b"}`, "|db://REDACTED@host/a@b|-32602|| false"},
		{`6`, "tools/call", `{"name": "die"}`, "execute_tool||-32603|-32603| true"},
	} {
		b.Fetch(t, http.MethodPost, "/mcp/s", fmt.Sprintf(`{"jsonrpc": "2.0", "id": %s, "method": %q, "params": %s}`, c[0], c[1], c[2]), "Mcp-Session-Id", resp.Header.Get("Mcp-Session-Id"))
		if c[0][0] == '"' {
			c[0] = "ab"
		}
		want[c[0]] = c[3]
	}
	b.Stop()
	got := map[string]string{}
	for len(spans) > 0 {
		span, has := <-spans, map[string]string{}
		for _, attribute := range span.Attributes {
			has[attribute.Key] = attribute.Value.GetStringValue()
		}
		if id := has["jsonrpc.request.id"]; id != "" {
			got[id] = fmt.Sprintf("%s|%s|%s|%s| %t", has["gen_ai.operation.name"], has["mcp.resource.uri"], has["rpc.response.status_code"],
				has["error.type"], span.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR)
		}
	}
	equal(t, got, want)
}
