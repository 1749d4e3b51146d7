package httpmcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/budget"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/sse"
)

func (t *transport) post(ctx context.Context, to *url.URL, m *jsonrpc.Message, header http.Header) (*response, error) {
	return t.do(ctx, request{http.MethodPost, to, header, m.JSON()})
}

// cursor is how far a stream has been read, across the connections that carry it.
type cursor struct {
	// id is that of the request whose stream it is, or nil.
	id     rawjson.Value
	events *sse.Reader
	// contentType is that of the response which carries it now.
	contentType string
	// retryAfter is the pause that the last refusal asked for.
	retryAfter time.Duration
	meter      *budget.Meter
}

// meter returns a response's body, counted against limits.maxBufferedBytes.
func (t *transport) meter(resp *response) *budget.Meter {
	return t.memory.Meter(resp.Request.Context(), resp.Body)
}

// errBroken stands for a stream that ended, in any way, before its response.
var errBroken = errors.New("the stream ended")

// errOldTransport stands for a stream that began with the endpoint event of HTTP+SSE.
var errOldTransport = errors.New("the server speaks HTTP+SSE")

// await reads and closes the 2xx response to m. It passes on what comes before the
// reply, and returns the reply if m is a request.
func (t *transport) await(ctx context.Context, m *jsonrpc.Message, resp *response, resumable bool) (*jsonrpc.Message, error) {
	if !m.IsRequest() {
		t.linger(resp)
		return nil, nil
	}
	var reply *jsonrpc.Message
	var err error
	if resp.mediaType() == sse.ContentType {
		at := &cursor{id: m.ID}
		if reply, err = t.readStream(resp, at); errors.Is(err, errBroken) && resumable && at.events.LastID != "" {
			reply, err = t.resume(ctx, at)
		}
	} else {
		reply, err = t.readBody(resp, m.ID)
	}
	switch {
	case err == nil:
		hideTokens(reply, resp.Request.Header)
		return reply, nil
	case ctx.Err() != nil:
		return nil, core.Ended(ctx).Ran()
	case errors.Is(err, errBroken):
		return nil, t.errorf(core.ServerDied, "broke the connection before it had answered").Ran()
	case errors.Is(err, errOldTransport) && m.Method != initialize:
		return nil, t.errorf(core.BadServerReply, "speaks only HTTP+SSE")
	}
	return nil, err
}

// hideTokens takes the credentials that were sent out of a message that reports a failure or logs.
func hideTokens(m *jsonrpc.Message, sent http.Header) {
	m.Error, m.Result = outbound.HideTokenInJSON(m.Error, sent), outbound.HideTokenInResult(m.Result, sent)
	if m.Method == mcp.NoteLog {
		m.Params = outbound.HideTokenInJSON(m.Params.JSON(), sent).Object()
	}
}

func (t *transport) readBody(resp *response, id rawjson.Value) (*jsonrpc.Message, error) {
	defer resp.close()
	if resp.ContentLength > int64(t.limit) {
		return nil, t.tooLarge()
	}
	meter := t.meter(resp)
	defer meter.Done()
	var body []byte
	var err error
	if size := resp.ContentLength; size >= 0 && size <= budget.Small {
		body = make([]byte, size)
		_, err = io.ReadFull(resp.Body, body)
	} else {
		body, err = io.ReadAll(io.LimitReader(meter, int64(t.limit)+1))
	}
	if err != nil {
		return nil, errBroken
	}
	if len(body) > t.limit {
		return nil, t.tooLarge()
	}
	if bytes.HasPrefix(body, []byte("event:")) || bytes.HasPrefix(body, []byte("data:")) { // a stream under another type
		return t.readEvents(&cursor{id: id, events: sse.NewReader(bytes.NewReader(body), t.limit), meter: meter, contentType: resp.contentType()})
	}
	v, err := clean(body, resp.contentType())
	if err != nil {
		what := "a body that cannot be read: " + err.Error()
		if len(body) == 0 {
			what = "no body"
		} else if resp.mediaType() == "text/html" {
			what = "a web page; check that its url is an MCP endpoint"
		}
		return nil, t.errorf(core.BadServerReply, "answered HTTP %d with %s", resp.StatusCode, what).Ran()
	}
	reply, err := t.deliver(v, id)
	if reply == nil && err == nil {
		err = t.errorf(core.BadServerReply, "answered with JSON that is not the response to the request").Ran()
	}
	return reply, err
}

// readStream reads and closes an event stream, up to the reply to at.id.
func (t *transport) readStream(resp *response, at *cursor) (*jsonrpc.Message, error) {
	at.meter = t.meter(resp)
	events := sse.NewReader(at.meter, t.limit)
	if at.events != nil {
		events.LastID, events.Retry = at.events.LastID, at.events.Retry
	}
	at.events, at.contentType = events, resp.contentType()
	reply, err := t.readEvents(at)
	if reply != nil {
		t.linger(resp)
	} else {
		resp.close()
	}
	return reply, err
}

func (t *transport) readEvents(at *cursor) (*jsonrpc.Message, error) {
	defer at.meter.Done()
	for ; ; at.meter.Done() {
		event, err := at.events.Next()
		if err != nil {
			// Some servers leave out the empty line after their last event.
			v, _ := clean(event.Data, at.contentType)
			if m, err := jsonrpc.Parse(v); err == nil && answers(m, at.id) {
				m.ID = at.id
				return m, nil
			}
			return nil, errBroken
		}
		switch {
		case event.Name == "endpoint" && at.id != nil:
			return nil, errOldTransport
		case event.Name != "message" || len(bytes.TrimSpace(event.Data)) == 0:
		case event.TooLarge:
			if err := t.skip(event.Data, event.Tail, at.id, t.tooLarge()); err != nil {
				return nil, err
			}
		default:
			if v, err := clean(event.Data, at.contentType); err != nil {
				if err := t.skip(event.Data, event.Data, at.id, t.unreadable(err)); err != nil {
					return nil, err
				}
			} else if reply, err := t.deliver(v, at.id); reply != nil || err != nil {
				return reply, err
			}
		}
	}
}

// deliver passes on a message, or a batch of them as 2025-03-26 allows, but returns
// the reply to the request id.
func (t *transport) deliver(v, id rawjson.Value) (reply *jsonrpc.Message, failure error) {
	batch := slices.Values([]rawjson.Value{v})
	if v.IsArray() {
		batch = v.Elements()
	}
	for item := range batch {
		switch m, err := jsonrpc.Parse(item); {
		case err == nil && answers(m, id):
			m.ID, reply = id, m
		case err == nil:
			t.noteHandshake(m.Result)
			sent, _ := t.lastSent.Load().(http.Header)
			hideTokens(m, sent)
			t.receiver.Receive(m, id)
		case answers(m, id):
			failure = t.unreadable(err)
		case m.IsResponse() && m.ID != nil:
			t.receiver.Unreadable(m.ID, t.unreadable(err))
		default:
			t.log.Warn("skipped a message from a server", "server", t.name, "error", err)
			backend.Skipped(t.receiver, item, id)
		}
	}
	if reply != nil {
		return reply, nil
	}
	return nil, failure
}

// answers reports whether m, which came on the stream of the request id, ends that
// request. An error from before the server had read the request has no id, or in
// the Python SDK a made-up one.
func answers(m *jsonrpc.Message, id rawjson.Value) bool {
	if id == nil || !m.IsResponse() {
		return false
	}
	return sameID(m.ID, id) || m.Error != nil && (m.ID == nil || m.ID.Is("server-error"))
}

// sameID also knows 7 as "7" and 7.0, since servers do write it so.
func sameID(a, b rawjson.Value) bool {
	x, isInt := a.Int()
	y, alsoInt := b.Int()
	return isInt && alsoInt && x == y || bytes.Equal(bytes.Trim(a, `"`), bytes.Trim(b, `"`))
}

func (t *transport) tooLarge() *core.Error {
	return t.errorf(core.ReplyTooLarge, "sent a message of more than %d bytes (limits.maxMessageBytes)", t.limit).Ran()
}

func (t *transport) unreadable(cause error) *core.Error {
	return t.errorf(core.BadServerReply, "sent a message that cannot be read: %v", cause).Ran()
}
