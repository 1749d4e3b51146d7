package bridge_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// host is a small MCP client of any revision, on any of the MCP fronts.
type host struct {
	*rig
	revision, capabilities string
	send                   func(ctx context.Context, message any)
	// onRequest answers a request from the bridge, or returns nil to leave it open.
	onRequest func(request any) any
	// notes gets the notifications.
	notes chan any

	mu        sync.Mutex
	lastID    int
	replies   map[string]chan any
	sessionID string
	handshake any
	workers   sync.WaitGroup
}

const httpPath = "/mcp"

// connect returns a host on the transport "http", "sse", "grpc" or "stdio". Key may be "".
func (r *rig) connect(transport, revision, capabilities, key string) *host {
	r.t.Helper()
	life, end := context.WithCancel(r.ctx)
	h := &host{rig: r, revision: revision, capabilities: capabilities, notes: make(chan any, 4096), replies: map[string]chan any{}}
	if capabilities == "" {
		h.capabilities = "{}"
	}
	r.t.Cleanup(func() { end(); h.workers.Wait() })
	var auth []string
	if key != "" {
		auth = []string{"authorization", "Bearer " + key}
	}
	switch transport {
	case "http":
		h.send = func(ctx context.Context, message any) { h.post(life, ctx, message, auth) }
	case "sse":
		h.connectSSE(life, auth)
	case "grpc":
		stream := must(pb.NewTransportServiceClient(r.Dial(r.t)).Connect(metadata.AppendToOutgoingContext(life, auth...)))(r.t)
		var sending sync.Mutex
		h.send = func(_ context.Context, message any) {
			sending.Lock()
			defer sending.Unlock()
			_ = stream.Send(&pb.Frame{Json: encode(message)})
		}
		h.workers.Go(func() {
			frame, err := stream.Recv()
			for ; err == nil; frame, err = stream.Recv() {
				h.receive(frame.GetJson())
			}
			h.failAll(reasonOf(detail(err)))
		})
	case "stdio":
		in, toBridge := io.Pipe()
		fromBridge, out := io.Pipe()
		context.AfterFunc(life, func() { _, _ = toBridge.Close(), fromBridge.Close() })
		h.workers.Go(func() { _ = r.ServeStdio(life, in, out) })
		h.workers.Go(func() { h.readLines(fromBridge, "") })
		h.send = func(_ context.Context, message any) { _, _ = io.WriteString(toBridge, encode(message)+"\n") }
	}
	if revision == modern {
		return h
	}
	h.handshake = h.request(life, "initialize", object{"protocolVersion": revision, "capabilities": decode(h.capabilities), "clientInfo": object{"name": "test", "version": "1"}})
	if at(h.handshake, "result") == nil {
		return h
	}
	h.send(life, object{"jsonrpc": "2.0", "method": "notifications/initialized"})
	if transport == "http" {
		resp := must(r.Do(life, http.MethodGet, httpPath, "", append(auth, "Mcp-Session-Id", h.sessionID, "Accept", "text/event-stream")...))(r.t)
		h.workers.Go(func() { h.readLines(resp.Body, "data:") })
	}
	return h
}

func (h *host) connectSSE(life context.Context, auth []string) {
	resp := must(h.Do(life, http.MethodGet, httpPath, "", append(auth, "Accept", "text/event-stream")...))(h.t)
	lines := bufio.NewReader(resp.Body)
	var endpoint string
	for found := false; !found; {
		endpoint, found = strings.CutPrefix(must(lines.ReadString('\n'))(h.t), "data:")
	}
	h.workers.Go(func() { defer resp.Body.Close(); h.readLines(io.NopCloser(lines), "data:") })
	h.send = func(_ context.Context, message any) {
		if resp, err := h.Do(life, http.MethodPost, strings.TrimSpace(endpoint), encode(message), auth...); err == nil {
			_ = resp.Body.Close()
		}
	}
}

func (h *host) post(life, ctx context.Context, message any, headers []string) {
	headers = append([]string{"Accept", "application/json, text/event-stream", "Content-Type", "application/json"}, headers...)
	h.mu.Lock()
	if h.sessionID != "" {
		headers = append(headers, "Mcp-Session-Id", h.sessionID, "Mcp-Protocol-Version", h.revision)
	}
	h.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(life, cancel)
	if h.revision == modern {
		headers = append(headers, "Mcp-Protocol-Version", modern, "Mcp-Method", str(message, "method"),
			"Mcp-Name", str(message, "params", "name")+str(message, "params", "uri")+str(message, "params", "taskId"))
	}
	exchange := func() {
		defer cancel()
		defer stop()
		resp, err := h.Do(ctx, http.MethodPost, httpPath, encode(message), headers...)
		if err != nil {
			return
		}
		if id := resp.Header.Get("Mcp-Session-Id"); id != "" {
			h.mu.Lock()
			h.sessionID = id
			h.mu.Unlock()
		}
		if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
			h.readLines(resp.Body, "data:")
			return
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if reason := str(decode(string(body)), "details", 0, "reason"); reason != "" { // authentication refused it
			h.failAll(strings.TrimPrefix(reason, "ERROR_REASON_"))
		} else if len(body) > 0 {
			h.receive(string(body))
		}
	}
	if at(message, "id") != nil && at(message, "method") != nil {
		h.workers.Go(exchange)
	} else {
		exchange()
	}
}

func (h *host) readLines(r io.ReadCloser, prefix string) {
	defer r.Close()
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if text, ok := strings.CutPrefix(line, prefix); ok {
			h.receive(text)
		}
	}
}

// failAll ends every request, now and later, as the bridge would for a reason.
func (h *host) failAll(reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	failure := object{"error": object{"data": object{"reason": reason}}}
	for _, reply := range h.replies {
		select {
		case reply <- failure:
		default:
		}
	}
	h.replies["failed"] = make(chan any, 1)
	h.replies["failed"] <- failure
}

func (h *host) receive(text string) {
	message := decode(text)
	switch id := at(message, "id"); {
	case at(message, "method") == nil:
		h.mu.Lock()
		defer h.mu.Unlock()
		if reply := h.replies[fmt.Sprint(id)]; reply != nil {
			reply <- message
		} else {
			h.notes <- message
		}
	case id == nil:
		h.notes <- message
	default:
		h.mu.Lock()
		answer := h.onRequest
		h.mu.Unlock()
		h.workers.Go(func() {
			if result := answer(message); result != nil {
				h.send(h.ctx, object{"jsonrpc": "2.0", "id": id, "result": result})
			}
		})
	}
}

func (h *host) answerWith(answer func(request any) any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.onRequest = answer
}

// request returns the whole response, or nil after it has cancelled the request because ctx ended.
func (h *host) request(ctx context.Context, method string, params object) any {
	reply := make(chan any, 2)
	h.mu.Lock()
	h.lastID++
	id := h.lastID
	h.replies[fmt.Sprint(id)] = reply
	failed := h.replies["failed"]
	h.mu.Unlock()
	if h.revision == modern {
		meta, _ := params["_meta"].(object)
		if meta == nil {
			meta = object{}
		}
		meta["io.modelcontextprotocol/protocolVersion"], meta["io.modelcontextprotocol/clientCapabilities"] = modern, decode(h.capabilities)
		params["_meta"] = meta
	}
	h.send(ctx, decode(encode(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})))
	select {
	case response := <-reply:
		return response
	case response := <-failed:
		failed <- response
		return response
	case <-ctx.Done():
		if h.ctx.Err() == nil {
			h.send(h.ctx, object{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": object{"requestId": id}})
		}
		return nil
	}
}

// result makes a request that must succeed.
func (h *host) result(method, params string) any {
	h.t.Helper()
	response := h.request(h.ctx, method, decode(params).(object))
	if at(response, "result") == nil {
		h.t.Fatalf("%s: %v", method, response)
	}
	return at(response, "result")
}

// awaitNote returns the next notification with a method.
func (h *host) awaitNote(method string) any {
	h.t.Helper()
	for {
		select {
		case note := <-h.notes:
			if str(note, "method") == method {
				return note
			}
		case <-h.ctx.Done():
			h.t.Fatalf("no %s came", method)
		}
	}
}
