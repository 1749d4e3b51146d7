// Ticker is the MCP server behind the benchmark of events. All its events have happened already,
// and it delivers them as fast as they are taken. The cursor after event N is N.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

const (
	result    = `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete",%s}}` + "\n"
	discovery = `"supportedVersions":["2026-07-28"],"ttlMs":0,"cacheScope":"public","capabilities":{"extensions":{"io.modelcontextprotocol/events":{}}}`
	note      = `{"jsonrpc":"2.0","method":"notifications/events/%s","params":{%s,"cursor":"%d","_meta":{"io.modelcontextprotocol/subscriptionId":%s}}}` + "\n"
	event     = `"eventId":"%d","name":"tick","timestamp":"2026-01-02T03:04:05Z",` +
		`"data":{"order":%[1]d,"customer":"ada@example.com","total":4200,"currency":"EUR","paid":true,"region":"eu"}`
)

var (
	count = flag.Int("count", 0, "how many events there are")
	mode  = flag.String("mode", "push", "push or poll")

	writing sync.Mutex
	// streaming numbers the streams. One ends when another begins, or on a cancellation.
	streaming atomic.Int64
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Cursor    string
		MaxEvents int
	}
}

func write(text []byte) {
	writing.Lock()
	defer writing.Unlock()
	_, _ = os.Stdout.Write(text) // its reader has gone, and so its input ends
}

func main() {
	flag.Parse()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r request
		_ = json.Unmarshal(lines.Bytes(), &r) // what it cannot read is no method of its own
		from, _ := strconv.Atoi(r.Params.Cursor)
		switch {
		case r.Method == "notifications/cancelled":
			streaming.Add(1)
		case r.ID == nil:
		case r.Method == "server/discover":
			write(fmt.Appendf(nil, result, r.ID, discovery))
		case r.Method == "events/list":
			listed := fmt.Sprintf(`"events":[{"name":"tick","delivery":[%q],"inputSchema":{},"payloadSchema":{}}]`, *mode)
			write(fmt.Appendf(nil, result, r.ID, listed))
		case r.Method == "events/stream" && *mode == "push":
			go push(r.ID, from, streaming.Add(1))
		case r.Method == "events/poll":
			poll(r.ID, from, min(*count, from+r.Params.MaxEvents))
		default:
			write(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}`+"\n", r.ID))
		}
	}
}

func push(id []byte, from int, stream int64) {
	text := fmt.Appendf(nil, note, "active", `"heartbeatMs":30000`, from, id)
	for n := from + 1; n <= *count && streaming.Load() == stream; n++ {
		if text = fmt.Appendf(text, note, "event", fmt.Sprintf(event, n), n, id); len(text) > 32<<10 {
			write(text)
			text = text[:0]
		}
	}
	write(text)
}

func poll(id []byte, from, to int) {
	page := fmt.Appendf(nil, `"cursor":"%d","hasMore":%t,"events":[`, to, to < *count)
	for n := from + 1; n <= to; n++ {
		if page = fmt.Appendf(page, "{"+event+"}", n); n < to {
			page = append(page, ',')
		}
	}
	write(fmt.Appendf(nil, result, id, append(page, ']')))
}
