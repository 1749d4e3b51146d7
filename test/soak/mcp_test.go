//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// message is what a client reads of a JSON-RPC message.
type message struct {
	ID     any
	Method string
	Params struct{ ProgressToken, Message string }
	Result *struct {
		Content       []struct{ Text string }
		IsError       bool
		RequestState  *string
		InputRequests map[string]message
	}
	Error *struct {
		Code    int
		Message string
		Data    struct {
			Reason     string
			MayHaveRun bool
		}
	}
}

func marshal(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// wire carries an MCP client's messages. It gives those that arrive to the client's receive.
type wire interface {
	// send returns once the message is on its way; on HTTP, once the reply to it has ended.
	send(ctx context.Context, m object) error
	close(abruptly bool)
}

// mcpClient is an MCP client of either era. A request's id is its call's tag, with a letter for each round.
type mcpClient struct {
	*soak
	server   *server
	revision string
	wire     wire
	// broken is closed, after why is set, if the wire ends.
	broken chan struct{}
	why    error

	mu sync.Mutex
	// calls are all that it has made, by tag; waiting are its requests that have had no response.
	calls   map[string]*call
	waiting map[any]chan ending
}

type ending struct {
	message
	err error
}

var elicitation = object{"elicitation": object{"form": object{}}}

func openMCP(dial func(*mcpClient) (wire, error), revision string) func(context.Context, *soak, *server) (client, error) {
	return func(ctx context.Context, s *soak, server *server) (_ client, err error) {
		m := &mcpClient{soak: s, server: server, revision: revision, broken: make(chan struct{}), calls: map[string]*call{}, waiting: map[any]chan ending{}}
		if m.wire, err = dial(m); err != nil || revision == harness.Modern {
			return m, err
		}
		_, err = m.request(ctx, "hello", "initialize", object{
			"protocolVersion": revision, "capabilities": elicitation, "clientInfo": object{"name": "soak", "version": "1"},
		})
		if err == nil {
			err = m.wire.send(ctx, object{"jsonrpc": "2.0", "method": "notifications/initialized"})
		}
		if err != nil {
			m.leave(true)
		}
		return m, err
	}
}

func (m *mcpClient) leave(abruptly bool) { m.wire.close(abruptly) }

func (m *mcpClient) complain(kind string, detail any) {
	m.ledger.fault(kind, fmt.Sprintf("a %s client of %s on %T: %.400s", m.revision, m.server.name, m.wire, detail))
}

func (m *mcpClient) request(ctx context.Context, id, method string, params object) (message, error) {
	ended := make(chan ending, 2) // the response, and a caller that walks off
	m.mu.Lock()
	m.waiting[id] = ended
	m.mu.Unlock()
	err := m.wire.send(ctx, object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	if err == nil {
		select {
		case e := <-ended:
			if err = e.err; e.Error != nil && e.Error.Data.Reason != "" {
				return e.message, &failure{e.Error.Data.Reason, e.Error.Message, e.Error.Data.MayHaveRun}
			} else if err == nil && e.Result == nil {
				return e.message, fmt.Errorf("an error with no reason: %+v", e.Error)
			} else if err == nil {
				return e.message, nil
			}
		case <-m.broken:
			return message{}, m.why
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	// On modern HTTP hanging up is the way to cancel.
	if _, onHTTP := m.wire.(*httpWire); !onHTTP || m.revision != harness.Modern {
		_ = m.wire.send(m.t.Context(), object{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": object{"requestId": id}})
	}
	return message{}, err
}

func accept(c *call) object { return object{"action": "accept", "content": object{"name": c.tag}} }

func (m *mcpClient) call(ctx context.Context, c *call) (string, error) {
	m.mu.Lock()
	m.calls[c.tag] = c
	m.mu.Unlock()
	meta := object{"progressToken": c.tag}
	if m.revision == harness.Modern {
		capabilities := object{}
		if c.tool == "ask" {
			capabilities = elicitation
		}
		meta["io.modelcontextprotocol/protocolVersion"], meta["io.modelcontextprotocol/clientCapabilities"] = m.revision, capabilities
	}
	params := object{"name": c.tool, "arguments": c.arguments, "_meta": meta}
	for round := 'a'; ; round++ {
		response, err := m.request(ctx, c.tag+string(round), "tools/call", params)
		if err != nil {
			return "", err
		}
		result := response.Result
		if result.RequestState == nil {
			if len(result.Content) != 1 || result.IsError {
				return "", fmt.Errorf("an unexpected result: %+.300v", *result)
			}
			return result.Content[0].Text, nil
		}
		answers := object{}
		for id, question := range result.InputRequests {
			if err := c.asked(question.Params.Message); err != nil {
				return "", err
			}
			answers[id] = accept(c)
		}
		params["requestState"], params["inputResponses"], c.cameBack = *result.RequestState, answers, true
	}
}

// receive deals with a message. It returns an error if a caller has walked off from a question.
func (m *mcpClient) receive(text []byte) (response bool, _ error) {
	var in message
	if err := json.Unmarshal(text, &in); err != nil {
		m.complain("a message was not JSON-RPC", text)
		return false, nil //nolint:nilerr // the ledger has it
	}
	m.mu.Lock()
	c, ended := m.calls[in.Params.Message], m.waiting[in.ID]
	if in.Method == "" {
		delete(m.waiting, in.ID)
	} else if c != nil {
		ended = m.waiting[c.tag+"a"]
	}
	m.mu.Unlock()
	switch in.Method {
	case "":
		if ended == nil {
			m.complain("a response was repeated, or answered no request", text)
		} else {
			ended <- ending{message: in}
		}
	case "notifications/progress":
		if c == nil || in.Params.ProgressToken != c.tag || ended == nil {
			m.complain("progress went astray, or came after the response", text)
		}
	case "elicitation/create":
		switch {
		case c == nil:
			m.complain("a question went astray", text)
		case c.walksOff && ended != nil:
			if len(ended) == 0 { // a question whose stream is dropped comes again on another
				ended <- ending{err: errVanished}
			}
			return false, errVanished
		default:
			// If this fails then so does the call.
			_ = m.wire.send(m.t.Context(), object{"jsonrpc": "2.0", "id": in.ID, "result": accept(c)})
		}
	}
	return in.Method == "", nil
}

// listen reads a wire that carries all of the client's messages, until it ends.
func (m *mcpClient) listen(next func() ([]byte, error)) {
	for {
		text, err := next()
		if err != nil {
			m.why = errors.New("the connection ended: " + err.Error())
			close(m.broken)
			return
		}
		_, _ = m.receive(text) // the call has been told
	}
}
