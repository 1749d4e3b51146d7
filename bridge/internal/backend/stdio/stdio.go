// Package stdio runs an MCP server as a child process and carries messages on its
// standard input and output.
package stdio

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// drainTimeout is how long output is still read after the process has ended. Only a
// descendant that left the process group can keep the pipes open that long.
const drainTimeout = 500 * time.Millisecond

// NewOpener returns an opener that starts the server's command.
func NewOpener(s config.Server, memory *budget.Budget, log *slog.Logger) backend.Opener {
	ended := new(endings)
	return func(_ context.Context, _ outbound.Identity, r backend.Receiver) (backend.Transport, error) {
		p, err := start(s)
		if err != nil {
			return nil, core.Errorf(core.ServerUnavailable, "%v", err)
		}
		t := &transport{
			process: p, receiver: r, endings: ended, log: log.With("pid", p.cmd.Process.Pid),
			writer:  jsonrpc.NewLineWriter(stallGuard{p.stdin, s.Timeout}),
			closing: make(chan struct{}), done: make(chan struct{}),
		}
		t.log.Debug("process started")
		go t.run(memory)
		return t, nil
	}
}

type transport struct {
	process  *process
	receiver backend.Receiver
	writer   *jsonrpc.LineWriter
	log      *slog.Logger
	endings  *endings

	closeOnce sync.Once
	closing   chan struct{}
	done      chan struct{}
}

func (t *transport) Streams() bool   { return false }
func (t *transport) Stateless() bool { return false }

func (t *transport) Send(ctx context.Context, m *jsonrpc.Message, _ http.Header) error {
	switch err := t.writer.Write(ctx, m); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return core.Ended(ctx)
	}
	// The process is on its way out. Once that is known, the pool starts another.
	select {
	case <-t.done:
	case <-ctx.Done():
	}
	return core.Errorf(core.ServerUnavailable, "the server's process no longer reads its input")
}

func (t *transport) Close() {
	t.closeOnce.Do(func() {
		t.log.Debug("process is being stopped")
		close(t.closing)
	})
	<-t.done
}

// run owns the process and the goroutines that serve it.
func (t *transport) run(memory *budget.Budget) {
	defer close(t.done)
	reading, stopReading := context.WithCancel(context.Background())
	p := t.process
	outputEnded, stderrEnded := make(chan struct{}), make(chan struct{})
	stderr := &stderrLog{log: t.log}
	go func() { defer close(outputEnded); t.read(reading, memory) }()
	go func() { defer close(stderrEnded); stderr.copy(p.stderr) }()

	asked, how := false, "exited"
	select {
	case <-t.closing:
		asked = true
	case <-p.exited:
	case <-outputEnded:
	case <-t.writer.Done():
		how = "stopped reading its input and ended"
	}
	t.writer.Close()
	within(drainTimeout, t.writer.Done())
	p.stop()
	within(drainTimeout, outputEnded)
	within(drainTimeout, stderrEnded)
	stopReading()
	p.closePipes()
	<-t.writer.Done()
	<-outputEnded
	<-stderrEnded
	if asked {
		t.log.Debug("process stopped")
		return
	}
	t.log.Log(context.Background(), t.endings.level(p.status()+stderr.tail()), "process ended", "status", p.status(), "stderr", stderr.tail())
	t.receiver.Closed(fmt.Errorf("its process %s (%s); the bridge's log has the end of its stderr", how, p.status()))
}

func (t *transport) read(ctx context.Context, memory *budget.Budget) {
	meter := memory.Meter(ctx, t.process.stdout)
	defer meter.Done()
	lines := jsonrpc.NewLineReader(meter, memory.MaxMessage())
	for ; ; meter.Done() {
		line, err := lines.Next()
		if err == nil {
			if lines.Unfinished() && !json.Valid(line) {
				return // the process died as it wrote, which is the fault to report
			}
			t.dispatch(line)
			continue
		}
		var large *jsonrpc.TooLargeError
		if !errors.As(err, &large) {
			return
		}
		t.unreadable(large.Envelope, core.ReplyTooLarge, large)
	}
}

func (t *transport) dispatch(line []byte) {
	// Text that was printed with no line break runs into the message after it.
	if at := bytes.Index(line, []byte(`{"`)); at > 0 && line[0] != '[' && line[0] != '{' && bytes.Contains(line[at:], []byte(`"jsonrpc"`)) {
		if _, err := rawjson.Clean(line[at:]); err == nil {
			t.stray(line[:at])
			line = line[at:]
		}
	}
	value, err := rawjson.Clean(line)
	switch {
	case err == nil && value.IsArray():
		for element := range value.Elements() { // a batch, from a 2025-03-26 server
			t.deliver(element)
		}
	case err == nil:
		t.deliver(value)
	default:
		t.garbled(line, err)
	}
}

func (t *transport) deliver(value rawjson.Value) {
	m, err := jsonrpc.Parse(value)
	if err != nil {
		t.garbled(value, err)
		return
	}
	t.receiver.Receive(m, nil)
}

func (t *transport) garbled(text []byte, err error) {
	if envelope := jsonrpc.Sniff(text); text[0] == '{' && envelope.ID != nil && (envelope.HasOutcome || envelope.HasMethod) {
		t.unreadable(envelope, core.BadServerReply, err)
		return
	}
	backend.Skipped(t.receiver, text, nil)
	t.stray(text)
}

func (t *transport) unreadable(envelope jsonrpc.Envelope, reason core.Reason, err error) {
	t.log.Warn("a message from the server cannot be read", "error", err)
	switch {
	case envelope.ID == nil && envelope.HasMethod:
		backend.Skipped(t.receiver, nil, nil)
	case envelope.ID == nil:
	case envelope.HasMethod: // the server waits for an answer, and its call with it
		refusal := core.RPCError{Code: mcp.CodeInvalidRequest, Message: "the request cannot be read: " + err.Error()}
		noWait, cancel := context.WithCancel(context.Background())
		cancel() // reading must go on even if the server's input is full
		_ = t.writer.Write(noWait, &jsonrpc.Message{ID: envelope.ID, Error: refusal.JSON()})
	default:
		t.receiver.Unreadable(envelope.ID, core.Errorf(reason, "the server's reply cannot be read: %v", err).Ran())
	}
}

func (t *transport) stray(text []byte) { t.log.Info("stdout", "line", clip.Text(text, maxLogLine)) }

// stallGuard fails a write that the process has not taken within limit, so that a
// server that has stopped reading is replaced.
type stallGuard struct {
	pipe  *os.File
	limit time.Duration
}

func (g stallGuard) Write(data []byte) (int, error) {
	_ = g.pipe.SetWriteDeadline(time.Now().Add(g.limit)) // Windows pipes have no deadlines
	return g.pipe.Write(data)
}

// within waits for done, but no longer than limit.
func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
