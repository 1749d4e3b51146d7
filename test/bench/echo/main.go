// Echo is the stdio MCP server behind every subject of the benchmark. It decodes no
// payload, and answers all the requests that one read brought with one write.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"os"
	"strconv"
)

const (
	schema = `{"type":"object","properties":{"tag":{"type":"string"},"count":{"type":"integer"},` +
		`"exact":{"type":"boolean"},"text":{"type":"string"}},"required":["tag","text"]}`
	identity     = `{"name":"echo","version":"1"}`
	capabilities = `"capabilities":{"tools":{"listChanged":true}}`
	cacheable    = `"ttlMs":3600000,"cacheScope":"public",`
	maxLine      = 64 << 20
)

var (
	era   = flag.String("era", "legacy", "legacy or modern")
	tools = flag.Int("tools", 2, "how many tools to list")
	out   = bufio.NewWriterSize(os.Stdout, 256<<10)
	block = bytes.Repeat([]byte("x"), 1<<20)
)

// input flushes the replies whenever the server is about to wait for requests.
type input struct{}

func (input) Read(p []byte) (int, error) {
	if err := out.Flush(); err != nil {
		return 0, err
	}
	return os.Stdin.Read(p)
}

func main() {
	flag.Parse()
	lines := bufio.NewReaderSize(input{}, maxLine) // only the pages that get used are resident
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return
		}
		id, method, params := pick(line, "id", "method", "params")
		if id != nil && method != nil {
			serve(id, method, params)
		}
	}
}

// say and put leave a write error to the next flush.
func say(text string) { _, _ = out.WriteString(text) }
func put(text []byte) { _, _ = out.Write(text) }

func serve(id, method, params []byte) {
	modern := *era == "modern"
	say(`{"jsonrpc":"2.0","id":`)
	put(id)
	opening := `,"result":{`
	if modern {
		opening = `,"result":{"resultType":"complete",`
	}
	switch {
	case string(method) == `"tools/call"`:
		say(opening)
		call(params)
	case string(method) == `"tools/list"`:
		if say(opening); modern {
			say(cacheable)
		}
		list()
	case string(method) == `"initialize"` && !modern:
		say(opening + `"protocolVersion":"2025-11-25",` + capabilities + `,"serverInfo":` + identity)
	case string(method) == `"server/discover"` && modern:
		say(opening + cacheable + `"supportedVersions":["2026-07-28"],` + capabilities + `,"_meta":{"io.modelcontextprotocol/serverInfo":` + identity + `}`)
	default:
		say(`,"error":{"code":-32601,"message":"Method not found"`)
	}
	say("}}\n")
}

// call runs echo, which returns its arguments, or fill, which returns count bytes of text.
func call(params []byte) {
	name, arguments, _ := pick(params, "name", "arguments", "")
	if string(name) != `"fill"` {
		say(`"content":[{"type":"text","text":"ok"}],"structuredContent":`)
		put(arguments)
		return
	}
	tag, count, _ := pick(arguments, "tag", "count", "")
	say(`"content":[{"type":"text","text":"`)
	for left, _ := strconv.Atoi(string(count)); left > 0; left -= len(block) {
		put(block[:min(left, len(block))])
	}
	say(`"},{"type":"text","text":` + string(tag) + `}]`)
}

func list() {
	say(`"tools":[{"name":"echo","inputSchema":` + schema + `,"outputSchema":` + schema + `},{"name":"fill","inputSchema":` + schema + `}`)
	for i := 2; i < *tools; i++ {
		say(fmt.Sprintf(`,{"name":"tool_%06d","description":"Tool %[1]d of process %d. It stands for a real one, whose description takes a sentence or two.","inputSchema":%s}`,
			i, os.Getpid(), schema))
	}
	say("]")
}
