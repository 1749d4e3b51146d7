package telemetry

import (
	"bytes"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func auditRecord(at time.Time, tool string) slog.Record {
	r := slog.NewRecord(at, slog.LevelInfo, toolCall, 0)
	r.AddAttrs(slog.String("principal", "key:ann"), slog.String("server", "s"), slog.String("tool", tool), slog.String("outcome", "ok"),
		slog.Int64("duration_us", 412), slog.String("request_id", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	return r
}

func TestAnAuditLineIsWhatSlogWrites(t *testing.T) {
	var got, want bytes.Buffer
	ours, plain := NewLogger(&got, config.Log{}, nil).Handler(), slog.NewTextHandler(&want, nil)
	tools := []string{"", "é", "a\xff"}
	for c := range rune(127) {
		tools = append(tools, "a"+string(c))
	}
	at := time.Date(2026, 12, 31, 23, 59, 50, 0, time.UTC)
	for i, tool := range tools {
		if at = at.Add(123_456_789); i%50 == 49 {
			at = at.In(time.FixedZone("", -i*600))
		}
		_, _ = ours.Handle(t.Context(), auditRecord(at, tool)), plain.Handle(t.Context(), auditRecord(at, tool))
		if got.String() != want.String() {
			t.Errorf("got  %swant %s", &got, &want)
		}
		got.Reset()
		want.Reset()
	}
}

func BenchmarkAuditLine(b *testing.B) {
	for name, h := range map[string]slog.Handler{"direct": NewLogger(io.Discard, config.Log{}, nil).Handler(), "slog": slog.NewTextHandler(&scrubber{w: io.Discard}, nil)} {
		b.Run(name, func(b *testing.B) {
			for r := auditRecord(time.Now(), "echo"); b.Loop(); {
				_ = h.Handle(b.Context(), r)
			}
		})
	}
}
