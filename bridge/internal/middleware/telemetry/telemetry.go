// Package telemetry shows what the bridge does: its log, an audit line for each tool
// call, Prometheus metrics and OpenTelemetry traces.
package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
)

// Telemetry observes requests. It is safe for concurrent use.
type Telemetry struct {
	metrics  *metrics
	tools    *toolMetrics
	warnings *slog.Logger
	log      *slog.Logger
	causes   causes
	audit    *audit   // nil when off
	tracing  *tracing // nil when off
}

// New returns the telemetry that cfg describes. The trace collector need not be up.
func New(cfg config.Config, log *slog.Logger) *Telemetry {
	t := &Telemetry{metrics: newMetrics(cfg), tools: newToolMetrics(), tracing: newTracing(cfg.Tracing, log), warnings: ratelog.Warnings(log, time.Minute)}
	t.log, t.causes = log, causes{arguments: cfg.Log.Audit == "arguments", toolErrors: cfg.Log.ToolErrors, secrets: cfg.Secrets}
	if cfg.Log.Audit != "off" {
		t.audit = &audit{handler: log.Handler(), arguments: cfg.Log.Audit == "arguments"}
	}
	return t
}

// Shutdown sends the spans that are still waiting, for as long as ctx allows.
func (t *Telemetry) Shutdown(ctx context.Context) error {
	t.tools.close()
	if t.tracing == nil {
		return nil
	}
	return t.tracing.shutdown(ctx)
}

// ended is a request that is over.
type ended struct {
	req *core.Request
	// server and name are those that the router resolved.
	server, name string
	decisions    string
	cause        string
	caller       *core.Caller
	method       string
	outcome      string
	err          *core.Error
	start        time.Time
	took         time.Duration
}

// Wrap returns next, observed. It goes outermost, so that it sees refusals too.
func (t *Telemetry) Wrap(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Caller.RequestID == "" {
			caller := *req.Caller
			req, caller.RequestID = req.Clone(), core.NewRequestID()
			req.Caller = &caller
		}
		e := ended{caller: req.Caller, method: req.Method, start: time.Now()}
		req = adoptTrace(req)
		var span trace.Span
		if t.tracing != nil && !mcp.IsLongLived(req.Method) {
			ctx, req, span = t.tracing.start(ctx, req)
		}
		result, err := next.Handle(ctx, req)
		if e.decisions = result.Decisions; err != nil {
			e.err = new(*core.AsError(err))
			e.decisions, e.err.RequestID, err = e.err.Decisions, e.caller.RequestID, e.err
		}
		e.server, e.name = core.Resolved(req, result, e.err)
		e.req, e.took, e.outcome = req, time.Since(e.start), outcomeOf(result, e.err)

		t.metrics.count(&e)
		if e.method == mcp.CallTool {
			t.tools.count(&e)
		}
		t.warnOfBounds(result, e.err)
		if t.audit != nil && isAudited(&e, result) {
			e.cause = t.causes.of(&e, result)
			t.audit.write(ctx, &e)
		} else if err != nil && t.log.Enabled(ctx, slog.LevelDebug) {
			t.log.DebugContext(ctx, "request failed", "method", clip.Text(e.method, maxNameBytes), "outcome", e.outcome,
				"request_id", e.caller.RequestID, "cause", t.causes.of(&e, result))
		}
		if span != nil {
			finish(span, &e)
		}
		return result, err
	})
}

const toolError = "tool_error"

var outcomes = func() map[core.Reason]string {
	names := map[core.Reason]string{}
	for _, reason := range core.Reasons() {
		names[reason] = strings.ToLower(string(reason))
	}
	return names
}()

// outcomeOf returns one of a fixed set of words, whatever a server sent.
func outcomeOf(result core.Result, err *core.Error) string {
	if err != nil {
		if name, known := outcomes[err.Reason]; known {
			return name
		}
		return outcomes[core.Internal]
	}
	switch kind := result.Body.Get("resultType"); {
	case kind.Is(core.InputRequired):
		return core.InputRequired
	case kind.Is(core.TaskCreated):
		return core.TaskCreated
	case result.Body.Get("isError").IsTrue():
		return toolError
	}
	return "ok"
}

const maxNameBytes = 256
