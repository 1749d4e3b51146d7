// Echo is the MCP server behind the subjects of the benchmark. It decodes no
// payload, and on stdio answers all the requests that one read brought with one write.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
)

const (
	schema = `{"type":"object","properties":{"tag":{"type":"string"},"count":{"type":"integer"},` +
		`"exact":{"type":"boolean"},"text":{"type":"string"},"document":{"type":"string"},"tenant":{"type":"string"}},"required":["tag","text"]}`
	identity     = `{"name":"echo","version":"1"}`
	capabilities = `"capabilities":{"tools":{"listChanged":true},"resources":{}}`
	cacheable    = `"ttlMs":3600000,"cacheScope":"public",`
	maxLine      = 64 << 20
)

var (
	era   = flag.String("era", "legacy", "legacy or modern")
	tools = flag.Int("tools", 2, "how many tools to list")
	web   = flag.String("http", "", "serve on HTTP at `ADDRESS`, and not on stdio")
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
	if *web != "" {
		debug.SetGCPercent(400)
		log.Fatal(http.ListenAndServe(*web, http.HandlerFunc(serveHTTP)))
	}
	lines := bufio.NewReaderSize(input{}, maxLine) // only the pages that get used are resident
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return
		}
		id, method, params := pick(line, "id", "method", "params")
		if id != nil && method != nil {
			output{out}.serve(id, method, params)
		}
	}
}

// output writes replies. It leaves a write error to the next flush.
type output struct{ io.Writer }

func (o output) say(text string) { _, _ = io.WriteString(o.Writer, text) }
func (o output) put(text []byte) { _, _ = o.Write(text) }

func (o output) serve(id, method, params []byte) {
	modern := *era == "modern"
	o.say(`{"jsonrpc":"2.0","id":`)
	o.put(id)
	opening := `,"result":{`
	if modern {
		opening = `,"result":{"resultType":"complete",`
	}
	switch {
	case string(method) == `"tools/call"`:
		o.say(opening)
		o.call(params)
	case string(method) == `"resources/read"`:
		o.say(opening)
		o.read(params)
	case string(method) == `"resources/list"`, string(method) == `"resources/templates/list"`:
		o.say(opening + `"resources":[],"resourceTemplates":[]`)
	case string(method) == `"tools/list"`:
		if o.say(opening); modern {
			o.say(cacheable)
		}
		o.list()
	case string(method) == `"initialize"` && !modern:
		o.say(opening + `"protocolVersion":"2025-11-25",` + capabilities + `,"serverInfo":` + identity)
	case string(method) == `"server/discover"` && modern:
		o.say(opening + cacheable + `"supportedVersions":["2026-07-28"],` + capabilities + `,"_meta":{"io.modelcontextprotocol/serverInfo":` + identity + `}`)
	default:
		o.say(`,"error":{"code":-32601,"message":"Method not found"`)
	}
	o.say("}}\n")
}

// call runs echo, which returns its arguments, or fill, which returns count bytes of text.
func (o output) call(params []byte) {
	name, arguments, _ := pick(params, "name", "arguments", "")
	if string(name) != `"fill"` {
		o.say(`"content":[{"type":"text","text":"ok"}],"structuredContent":`)
		o.put(arguments)
		return
	}
	tag, count, _ := pick(arguments, "tag", "count", "")
	o.say(`"content":[{"type":"text","text":"`)
	o.fill(count)
	o.say(`"},{"type":"text","text":` + string(tag) + `}]`)
}

// read returns a text of as many bytes as the end of its URI says.
func (o output) read(params []byte) {
	uri, _, _ := pick(params, "uri", "", "")
	o.say(`"contents":[{"uri":` + string(uri) + `,"text":"`)
	o.fill(uri[bytes.LastIndexByte(uri, '/')+1 : len(uri)-1])
	o.say(`the last line"}]`)
}

func (o output) fill(count []byte) {
	for left, _ := strconv.Atoi(string(count)); left > 0; left -= len(block) {
		o.put(block[:min(left, len(block))])
	}
}

func (o output) list() {
	o.say(`"tools":[{"name":"echo","inputSchema":` + schema + `,"outputSchema":` + schema + `},{"name":"fill","inputSchema":` + schema + `}`)
	for i := 2; i < *tools; i++ {
		o.say(fmt.Sprintf(`,{"name":"tool_%06d","description":"Tool %[1]d of process %d. It stands for a real one, whose description takes a sentence or two.","inputSchema":%s}`,
			i, os.Getpid(), schema))
	}
	o.say("]")
}
