package stdio

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"
)

// Bounds of what a process can put in the bridge's log.
const (
	maxLogLine        = 2048
	maxLinesPerSecond = 200
	tailLines         = 10
)

// stderrLog copies a process's stderr to the log, and remembers how it ended.
type stderrLog struct {
	log  *slog.Logger
	last []string
}

func (s *stderrLog) copy(r io.Reader) {
	lines := bufio.NewReaderSize(r, 2*maxLogLine)
	var second time.Time
	count := 0
	for {
		text, err := lines.ReadSlice('\n')
		line := clip(bytes.TrimSpace(text))
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if line != "" {
			s.last = append(s.last[max(0, len(s.last)-tailLines+1):], line)
			if now := time.Now(); now.Sub(second) > time.Second {
				second, count = now, 0
			}
			switch count++; {
			case count <= maxLinesPerSecond:
				s.log.Info("stderr", "line", line)
			case count == maxLinesPerSecond+1:
				s.log.Warn("the server floods stderr; the rest of this second is not logged")
			}
		}
		if err != nil {
			return
		}
	}
}

// tail may be called once copy has returned.
func (s *stderrLog) tail() string { return strings.Join(s.last, "\n") }

func clip(text []byte) string {
	if len(text) > maxLogLine {
		return string(text[:maxLogLine]) + "…"
	}
	return string(text)
}
