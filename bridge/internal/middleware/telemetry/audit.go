package telemetry

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
)

const (
	maxArgumentBytes = 16 << 10
	maxAttrs         = 11
	toolCall         = "tool call"
)

// isAudited picks what the table of methods says, each poll that returned events, and whatever a hook decided on.
func isAudited(e *ended, result core.Result) bool {
	method := mcp.Of(e.method)
	return method.Is(mcp.Audited) || e.decisions != "" || e.err != nil && method.Is(mcp.AuditedFailures) ||
		method.About == mcp.Event && method.Returns != "" && result.Body.Get(method.Returns).Len() > 0
}

// audit writes one line for each request that [isAudited].
type audit struct {
	handler   slog.Handler
	arguments bool
}

// write goes straight to the handler, which spares the stack walk of a slog.Logger.
func (a *audit) write(ctx context.Context, e *ended) {
	if !a.handler.Enabled(ctx, slog.LevelInfo) {
		return
	}
	message, subject := toolCall, "tool"
	if e.method != mcp.CallTool {
		message, subject = e.method, "name"
	}
	at := e.start.Add(e.took)
	attrs := append(make([]slog.Attr, 0, maxAttrs),
		slog.String("principal", cmp.Or(e.caller.Principal, "anonymous")),
		slog.String("server", clip.Text(e.server, maxNameBytes)),
		slog.String(subject, clip.Text(e.name, maxNameBytes)),
		slog.String("outcome", e.outcome),
		slog.Int64("duration_us", e.took.Microseconds()))
	if e.err != nil {
		attrs = append(attrs, slog.Bool("may_have_run", e.err.MayHaveRun))
	}
	if e.decisions != "" {
		attrs = append(attrs, slog.String("decisions", e.decisions))
	}
	if id := traceID(e.req); id != "" {
		attrs = append(attrs, slog.String("trace_id", id))
	}
	if a.arguments {
		attrs = append(attrs, slog.String("arguments", argumentsOf(e.req)))
	}
	attrs = append(attrs, slog.String("request_id", e.caller.RequestID))
	if e.cause != "" {
		attrs = append(attrs, slog.String("cause", e.cause))
	}
	if text, ok := a.handler.(*textHandler); ok && message == toolCall && text.writeCall(at, attrs) {
		return
	}
	record := slog.NewRecord(at, slog.LevelInfo, message, 0)
	record.AddAttrs(attrs...)
	_ = a.handler.Handle(ctx, record) // there is nowhere to report that the log is broken
}

// argumentsOf leaves long arguments out whole: a cut could halve a secret, which the
// log would then not recognise.
func argumentsOf(req *core.Request) string {
	arguments := req.Params.Get("arguments")
	if len(arguments) > maxArgumentBytes {
		return "(over 16 KiB)"
	}
	return cmp.Or(string(arguments), "{}")
}
