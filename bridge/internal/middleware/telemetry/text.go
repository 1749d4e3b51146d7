package telemetry

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"time"
)

// textHandler writes the usual audit line as [slog.TextHandler] would, at a quarter of the cost (see
// BenchmarkAuditLine), and leaves every other line to that.
type textHandler struct {
	slog.Handler
	out *scrubber

	mu   sync.Mutex
	line []byte
	// second is when the last line was written. Its text goes around the milliseconds.
	second        time.Time
	before, after []byte
}

func (h *textHandler) Handle(ctx context.Context, r slog.Record) error {
	if r.Message != toolCall || r.Level != slog.LevelInfo || r.Time.IsZero() {
		return h.Handler.Handle(ctx, r)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Time.Unix() != h.second.Unix() || r.Time.Location() != h.second.Location() || h.before == nil {
		h.second = r.Time
		h.before, h.after = r.Time.AppendFormat(h.before[:0], "time=2006-01-02T15:04:05."), r.Time.AppendFormat(h.after[:0], "Z07:00")
	}
	ms := r.Time.Nanosecond() / 1e6
	line := append(append(h.line[:0], h.before...), byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10))
	line = append(append(line, h.after...), ` level=INFO msg="`+toolCall+`"`...)
	usual := true
	r.Attrs(func(a slog.Attr) bool {
		switch line = append(append(append(line, ' '), a.Key...), '='); {
		case a.Value.Kind() == slog.KindInt64:
			line = strconv.AppendInt(line, a.Value.Int64(), 10)
		case a.Value.Kind() == slog.KindString && isBare(a.Value.String()):
			line = append(line, a.Value.String()...)
		default:
			usual = false
		}
		return usual
	})
	if h.line = append(line, '\n'); !usual {
		return h.Handler.Handle(ctx, r)
	}
	_, err := h.out.Write(h.line)
	return err
}

// isBare reports whether a value is short and needs no quotes.
func isBare(text string) bool {
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '=' || c == '"' || c == '\\' {
			return false
		}
	}
	return text != "" && len(text) <= maxNameBytes
}
