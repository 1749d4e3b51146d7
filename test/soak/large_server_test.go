//go:build linux

package soak

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// largeServerArgument makes the test binary the stdio server of the memory tests.
const largeServerArgument = "large-server"

// shape is a large piece of JSON: Item, with # as its number, repeated between Before and After.
type shape struct {
	Before, Item, After string
	Bytes               int
}

func (s shape) text() []byte {
	out := append(make([]byte, 0, s.Bytes+1024), s.Before...)
	if head, tail, numbered := strings.Cut(s.Item, "#"); numbered {
		for i := int64(0); len(out) < s.Bytes; i++ {
			out = append(strconv.AppendInt(append(out, head...), i, 10), tail...)
		}
	} else {
		out = append(out, bytes.Repeat([]byte(s.Item), s.Bytes/len(s.Item))...)
	}
	return append(bytes.TrimSuffix(out, []byte(",")), s.After...)
}

// asArguments returns the arguments with which the tool "make" responds with s.
func (s shape) asArguments() string {
	text, _ := json.Marshal(object{"shape": s})
	return string(text)
}

const largeTools = `{"tools":[{"name":"make","inputSchema":{"type":"object"}},{"name":"take","inputSchema":{"type":"object"}},
{"name":"strings","inputSchema":{"type":"object","properties":{"v":{"type":"array","items":{"type":"string"}}}}},
{"name":"unique","inputSchema":{"type":"object","properties":{"v":{"type":"array","uniqueItems":true}}}}]}`

// respondLarge answers one message of a legacy client.
func respondLarge(w io.Writer, message []byte) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments struct{ Shape *shape } }
	}
	if len(message) > 1<<20 { // only its id matters, which the bridge writes first
		message = append(message[:bytes.Index(message, []byte(`,"params"`))], '}')
	}
	if json.Unmarshal(message, &m) != nil || m.ID == nil {
		return
	}
	outcome := []byte(`"result":{"content":[]}`)
	switch {
	case m.Method == "initialize":
		outcome = []byte(`"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"large","version":"1"}}`)
	case m.Method == "tools/list":
		outcome = []byte(`"result":` + strings.ReplaceAll(largeTools, "\n", ""))
	case m.Method != "tools/call":
		outcome = []byte(`"error":{"code":-32601,"message":"no such method"}`)
	case m.Params.Arguments.Shape != nil:
		outcome = m.Params.Arguments.Shape.text()
	}
	_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,`, m.ID)
	_, _ = w.Write(append(outcome, "}\n"...))
}

func serveLargeOnStdio() {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 1<<30); lines.Scan(); {
		respondLarge(os.Stdout, lines.Bytes())
	}
}

func serveLargeOnHTTP(w http.ResponseWriter, r *http.Request) {
	message, _ := io.ReadAll(r.Body)
	if !bytes.Contains(message, []byte(`"id"`)) {
		w.WriteHeader(map[bool]int{true: http.StatusAccepted, false: http.StatusMethodNotAllowed}[r.Method == http.MethodPost])
		return
	}
	w.Header().Set("Content-Type", "application/json")
	respondLarge(w, message)
}
