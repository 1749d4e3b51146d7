package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// MCP reserves these keys of _meta for W3C Trace Context and Baggage.
const (
	traceparent = "traceparent"
	tracestate  = "tracestate"
	baggage     = "baggage"
)

var w3c propagation.TraceContext

// metaCarrier lets a propagator read and write a request's _meta.
type metaCarrier struct{ req *core.Request }

func (c metaCarrier) Get(key string) string { return c.req.Meta.Get(key).Text() }
func (c metaCarrier) Set(key, value string) { c.req.Meta = c.req.Meta.With(key, rawjson.String(value)) }
func (c metaCarrier) Keys() []string        { return w3c.Fields() }

func spanIn(carrier propagation.TextMapCarrier) trace.SpanContext {
	return trace.SpanContextFromContext(w3c.Extract(context.Background(), carrier))
}

// adoptTrace returns req with its caller's trace headers in _meta. What _meta has already
// wins: it is about this very request, while a header may cover a whole stream.
func adoptTrace(req *core.Request) *core.Request {
	header := req.Caller.Header
	if header == nil {
		return req
	}
	req = req.Clone()
	adopt := func(key string) {
		if value := header.Get(key); value != "" {
			metaCarrier{req}.Set(key, value)
		}
	}
	if !req.Meta.Get(traceparent).Stated() && spanIn(propagation.HeaderCarrier(header)).IsValid() {
		adopt(traceparent)
		adopt(tracestate)
	}
	if !req.Meta.Get(baggage).Stated() {
		adopt(baggage)
	}
	return req
}

func traceID(req *core.Request) string {
	if req.Meta.Get(traceparent) == nil {
		return ""
	}
	if span := spanIn(metaCarrier{req}); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

type tracing struct {
	provider *sdktrace.TracerProvider
	exporter sdktrace.SpanExporter
	tracer   trace.Tracer
}

// newTracing returns nil if there is no collector to send to. The variables may be meant for
// other programs, so nothing in them stops the bridge.
func newTracing(c config.Tracing, log *slog.Logger) *tracing {
	endpoint := cmp.Or(c.Endpoint, exporterVariable("ENDPOINT"))
	// The Go SDK reads neither of the standard ways to turn tracing off.
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil
	}
	if host, _, err := net.SplitHostPort(endpoint); err == nil && !strings.Contains(endpoint, "/") {
		// OTLP/gRPC allows an address with no scheme, and leaves TLS to a variable.
		insecure := cmp.Or(exporterVariable("INSECURE"), strconv.FormatBool(strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()))
		if strings.EqualFold(insecure, "true") {
			endpoint = "http://" + endpoint
		} else {
			endpoint = "https://" + endpoint
		}
	}
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		log.Warn("no traces are sent: OTEL_EXPORTER_OTLP_ENDPOINT or OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is neither HOST:PORT nor a URL such as http://localhost:4317; tracing.endpoint overrides them")
		return nil
	}
	exporter, err := otlptracegrpc.New(context.Background(), otlptracegrpc.WithEndpointURL(endpoint))
	if err != nil {
		log.Warn("no traces are sent", "error", err)
		return nil
	}
	// The provider reads the sampler from the environment. OTEL_SERVICE_NAME wins here too.
	service, err := resource.New(context.Background(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "mcp-grpc"), attribute.String("service.version", version.String())),
		resource.WithFromEnv())
	if err != nil {
		log.Warn("some of OTEL_RESOURCE_ATTRIBUTES cannot be read", "error", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(service), sdktrace.WithBatcher(&loggedExporter{SpanExporter: exporter, log: log}))
	return &tracing{provider: provider, exporter: exporter, tracer: provider.Tracer("github.com/mcp-grpc/mcp-grpc")}
}

// shutdown sends the last spans until ctx ends.
func (t *tracing) shutdown(ctx context.Context) error {
	err := t.provider.Shutdown(ctx)
	if err != nil {
		_ = t.exporter.Shutdown(ctx) // the provider leaves an export running that it has given up on
	}
	return err
}

// exporterVariable returns a setting of the OTLP exporter: the one for traces, else the general one.
func exporterVariable(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name)), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// start begins a span under the caller's, and makes it the parent that the server sees.
func (t *tracing) start(ctx context.Context, req *core.Request) (context.Context, *core.Request, trace.Span) {
	ctx, span := t.tracer.Start(w3c.Extract(ctx, metaCarrier{req}), oneOf(methods, req.Method), trace.WithSpanKind(trace.SpanKindServer))
	req = req.Clone()
	req.Meta = req.Meta.Without(tracestate) // it belongs to the old parent, unless the span kept it
	w3c.Inject(ctx, metaCarrier{req})
	return ctx, req, span
}

// finish describes the request, in OpenTelemetry's conventions for MCP where there are any.
func finish(span trace.Span, e *ended) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(
		attribute.String("mcp.method.name", clip.Text(e.method, maxNameBytes)),
		attribute.String("mcp_grpc.server", clip.Text(e.server, maxNameBytes)),
		attribute.String("mcp_grpc.request_id", e.caller.RequestID),
		attribute.String("mcp_grpc.front", e.caller.Front),
		attribute.String("mcp_grpc.outcome", e.outcome))
	if e.caller.Principal != "" {
		span.SetAttributes(attribute.String("enduser.id", e.caller.Principal))
	}
	if e.method == mcp.CallTool || e.method == mcp.GetPrompt {
		key, name := "gen_ai.tool.name", clip.Text(e.name, maxNameBytes)
		if e.method == mcp.GetPrompt {
			key = "gen_ai.prompt.name"
		}
		span.SetAttributes(attribute.String(key, name))
		if e.err == nil || e.err.MayHaveRun { // else the name may be anything
			span.SetName(e.method + " " + name)
		}
	}
	if e.method == mcp.CallTool {
		span.SetAttributes(attribute.String("gen_ai.operation.name", "execute_tool"))
	}
	if e.method == mcp.ReadResource {
		span.SetAttributes(attribute.String("mcp.resource.uri", clip.Text(userInfo.ReplaceAllString(e.name, "${1}REDACTED@"), maxURIBytes)))
	}
	if id := e.req.RPCID; id.IsString() {
		span.SetAttributes(attribute.String("jsonrpc.request.id", clip.Text(id.Text(), maxNameBytes)))
	} else if id.Stated() {
		span.SetAttributes(attribute.String("jsonrpc.request.id", clip.Text(string(id), maxNameBytes)))
	}
	errorType := e.outcome
	if e.err != nil {
		errorType = strconv.FormatInt(e.err.Status().RPC, 10)
		span.SetAttributes(attribute.String("rpc.response.status_code", errorType))
	}
	if e.outcome == toolError || e.err != nil && !isCallersDoing(e.err) {
		span.SetAttributes(attribute.String("error.type", errorType))
		span.SetStatus(codes.Error, e.outcome)
	}
}

const maxURIBytes = 2048

// userInfo matches the user and password of a URI.
var userInfo = regexp.MustCompile(`^([^:/?#]+://)[^/?#]*@`)

// isCallersDoing reports whether an error does not fail a server span.
func isCallersDoing(err *core.Error) bool {
	switch err.Status().RPC {
	case mcp.CodeParse, mcp.CodeInvalidRequest, mcp.CodeMethodNotFound, mcp.CodeInvalidParams, mcp.CodeResourceNotFound, mcp.CodeMissingCapability:
		return true
	}
	return err.Reason == core.Cancelled || err.Reason == core.RateLimited
}

// loggedExporter reports an outage once in the bridge's log, where the SDK would
// write every failed batch to stderr.
type loggedExporter struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	failing atomic.Bool
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if was := e.failing.Swap(err != nil); err != nil && !was {
		e.log.Warn("traces cannot be sent, and are dropped", "error", err)
	}
	return nil
}
