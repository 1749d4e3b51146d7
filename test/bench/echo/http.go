package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// serveHTTP is Streamable HTTP with no stream for what belongs to no request. It replies with
// JSON, or at /events with an event stream, as the official SDKs do by default.
func serveHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the caller has left
	}
	id, method, params := pick(body, "id", "method", "params")
	if id == nil || method == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if string(method) == `"initialize"` {
		w.Header().Set("Mcp-Session-Id", "echo")
	}
	var reply bytes.Buffer
	output{&reply}.serve(id, method, params)
	if r.URL.Path == "/events" {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "event: message\ndata: %s\n", reply.Bytes())
		_ = http.NewResponseController(w).Flush()
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(reply.Len()))
	_, _ = w.Write(reply.Bytes())
}
