package backend

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/redact"
)

// maxLoggedFrame bounds a frame in the log. A longer one is left out whole: a cut could halve a
// secret, which the log would then not recognise.
const maxLoggedFrame = 16 << 10

// webhookSecret matches what a caller gives a server to sign deliveries with. No config names it.
var webhookSecret = regexp.MustCompile(`whsec_([\w+/=-]|\\/|\\u[0-9a-fA-F]{4})*`)

// LogFrames returns open with each message to and from the server logged at level debug.
func LogFrames(open Opener, log *slog.Logger) Opener {
	return func(ctx context.Context, who outbound.Identity, r Receiver) (Transport, error) {
		transport, err := open(ctx, who, loggedReceiver{r, log})
		if err != nil {
			return nil, err
		}
		return loggedTransport{transport, log}, nil
	}
}

type loggedTransport struct {
	Transport
	log *slog.Logger
}

func (t loggedTransport) Send(ctx context.Context, m *jsonrpc.Message, header http.Header) error {
	logFrame(t.log, "frame sent", m)
	return t.Transport.Send(ctx, m, header)
}

type loggedReceiver struct {
	Receiver
	log *slog.Logger
}

func (r loggedReceiver) Receive(m *jsonrpc.Message, related rawjson.Value) {
	logFrame(r.log, "frame received", m)
	r.Receiver.Receive(m, related)
}

func logFrame(log *slog.Logger, message string, m *jsonrpc.Message) {
	if frame := m.JSON(); len(frame) <= maxLoggedFrame {
		log.Debug(message, "frame", webhookSecret.ReplaceAllString(string(frame), redact.Mark))
	} else {
		log.Debug(message, "frame", "(over 16 KiB)", "bytes", len(frame))
	}
}
