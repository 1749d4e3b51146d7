package rest_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/grpcapi"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/front/rest"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func result(body string) (core.Result, error) {
	return core.Result{Body: rawjson.Value(body).Object()}, nil
}

// echo returns what the handler was given: as a call's structured result, or as a tool's schema.
func echo(_ context.Context, req *core.Request) (core.Result, error) {
	seen := req.Params.With("server", rawjson.String(req.Server)).With("capabilities", req.Capabilities.JSON).With("meta", req.Meta.OrNil()).With("answers", req.Answers.OrNil())
	if req.LogLevel != "" {
		seen = seen.With("level", rawjson.String(req.LogLevel))
	}
	if req.Method == mcp.CallTool {
		return result(`{"content":[],"structuredContent":` + string(seen.JSON()) + `}`)
	}
	tool := rawjson.Obj(rawjson.M("name", rawjson.String("t")), rawjson.M("inputSchema", seen.With("maximum", rawjson.Value("9007199254740993")).JSON()))
	return core.Result{List: &core.List{Items: []core.Item{{Name: "t", JSON: tool}}}}, nil
}

func newFront(h core.HandlerFunc) http.Handler {
	front := rest.New(2000)
	grpcapi.RegisterWire(front, h, func(ctx context.Context) (*core.Caller, error) { return core.CallerFrom(ctx), nil })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		front.ServeHTTP(w, r.WithContext(core.WithCaller(r.Context(), &core.Caller{Principal: "ada"})))
	})
}

type client struct {
	*testing.T
	server *httptest.Server
}

func serve(t *testing.T, h core.HandlerFunc) client {
	server := httptest.NewServer(newFront(h))
	t.Cleanup(server.Close)
	return client{t, server}
}

// open sends "METHOD /path" as curl would. Headers are names and values in turn.
func (c client) open(line, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(c.Context(), method, c.server.URL+path, io.MultiReader(strings.NewReader(body))))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := must(c.server.Client().Do(request))
	c.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (c client) do(line, body string, headers ...string) string {
	response := c.open(line, body, headers...)
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func (c client) expect(got, want string) {
	c.Helper()
	if got != want {
		c.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (c client) expectError(got string, status int, parts ...string) {
	c.Helper()
	code, body, _ := strings.Cut(got, " ")
	e := rawjson.Value(body)
	for _, part := range parts {
		if code != fmt.Sprint(status) || !strings.Contains(string(e.Get("details"))+e.Get("message").Text(), part) {
			c.Errorf("\n got %s\nwant %d with %s", got, status, part)
		}
	}
}

const call = "POST /v1/servers/s/tools/t:call"

func TestQuestionAndAnswer(t *testing.T) {
	c := serve(t, func(_ context.Context, req *core.Request) (core.Result, error) {
		if req.Caller.Principal != "ada" || !req.Capabilities.Form || string(req.Params.Get("arguments")) != `{"city": "Lisbon"}` {
			return core.Result{}, core.Errorf(core.Internal, "got %+v", req)
		}
		if req.State == "token" && string(rawjson.Canonical(req.Answers.JSON())) == `{"1":{"action":"accept","content":{"name":"Ada"}}}` {
			return result(`{"content":[{"type":"text","text":"Booked."}],"structuredContent":{"seats":2}}`)
		}
		return result(`{"resultType":"input_required","requestState":"token","inputRequests":{"1":{"method":"elicitation/create",
			"params":{"mode":"form","message":"Your name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}}}}`)
	})
	const book, first = "POST /v1/servers/demo/tools/book:call", `{"arguments": {"city": "Lisbon"}, "context": {"capabilities": {"elicitation": {"form": {}}}}`
	c.expect(c.do(book, first+`}`),
		`200 {"inputRequired":{"inputRequests":{"1":{"elicit":{"message":"Your name?","form":{"fields":[{"name":"name","string":{}}]}}}},"requestState":"token"}}`)
	c.expect(c.do(book, first+`, "inputResponses": {"1": {"elicit": {"action": "ELICIT_ACTION_ACCEPT", "content": {"name": "Ada"}}}}, "requestState": "token"}`),
		`200 {"result":{"content":[{"text":{"text":"Booked."}}],"structuredContent":{"seats":2}}}`)
}

func TestWhatReachesTheHandler(t *testing.T) {
	c := serve(t, echo)
	for _, r := range []struct{ line, body, want string }{
		{call, `{"arguments":{"z":9007199254740993,"a":1.50}}`, `"arguments":{"z":9007199254740993,"a":1.50}`},
		{call, `{"argumentsJson":"{\"a\":1}","context":null}`, `"arguments":{"a":1}`},
		{call, ``, `"name":"t"`},
		{call, `{"server":"s","context":{"log_level":"LOG_LEVEL_DEBUG"}}`, `"level":"debug"`},
		{call, `{"context":{"meta":{"a":"\ud800","b":1,"b":2}}}`, "\"meta\":{\"a\":\"\uFFFD\",\"b\":2}"},
		{call, `{"context":{"meta":{"id":9007199254740993}}}`, `"meta":{"id":9007199254740993}`},
		{call, `{"extra":{"id":[9007199254740993]}}`, `"id":[9007199254740993]`},
		{call, `{"requestState":"s","inputResponses":{"1":{"elicit":{"action":1,"content":{"n":9007199254740993}}}}}`, `{"n":9007199254740993}`},
		{"POST /v1/servers/a%2Fb/tools/files%2Fread:call", ``, `"name":"files/read"`},
		{"POST /v1/servers/a%2Fb/tools/t:call", ``, `"server":"a/b"`},
		{"POST /v1/servers/a.b:c/tools/t:call", ``, `"server":"a.b:c"`},
		{"POST /v1/servers/-/tools/t:call", ``, `"server":""`},
		{"POST /v1/servers/s/tools/a.b:stream:call", ``, `"name":"a.b:stream"`},
		{"POST /v1/servers/s/tools/100%252F:call", ``, `"name":"100%2F"`},
		{"GET /v1/servers/s/tools/a:b", ``, `"name":"a:b"`},
		{"GET /v1/servers/s/tools/a%3Acall", ``, `"name":"a:call"`},
		{"GET /v1/servers/s/tools?cursor=12", ``, `"inputSchema":{"cursor":"12","server":"s","maximum":9007199254740993}`},
		{"GET /v1/servers/s/tools?context.capabilities.elicitation.form", ``, `"capabilities":{"elicitation":{"form":{}}}`},
		{"GET /v1/servers/s/tools?context.logLevel=LOG_LEVEL_INFO&context.jsonOnly=true", ``, `"level":"info"`},
	} {
		if got := c.do(r.line, r.body); !strings.HasPrefix(got, "200 ") || !strings.Contains(got, r.want) || strings.Contains(got, "Json") {
			t.Errorf("%s %s\n got %s\nwant %s", r.line, r.body, got, r.want)
		}
	}
}

func TestInvalidRequests(t *testing.T) {
	c := serve(t, echo)
	for _, r := range []struct {
		line, body string
		status     int
		want       string
	}{
		{call, `{"argumnets":{}}`, 400, `argumnets: is not a known field; did you mean "arguments"?`},
		{call, `{"path":"a"}`, 400, `path: is not a known field; the choices are server, name, arguments,`},
		{call, `{"context":{"capabilities":{"elicitaton":{}}}}`, 400, `context.capabilities.elicitaton: is not a known field; did you mean "elicitation"?`},
		{call, `{"inputResponses":{"1":{"elicit":{"action":"accept"}}}}`, 400, `inputResponses.1.elicit.action: cannot be "accept"; did you mean "ELICIT_ACTION_ACCEPT"?`},
		{call, `{"context":{"logLevel":99}}`, 400, `cannot be 99; the choices are LOG_LEVEL_DEBUG`},
		{call, `{"context":{"clientInfo":{"icons":[{},{"src":1}]}}}`, 400, `context.clientInfo.icons[1].src: must be a string`},
		{call, `{"arguments":[]}`, 400, `arguments: must be an object`},
		{call, `{"arguments":{},"argumentsJson":"{}"}`, 400, `is given twice`},
		{call, `{"inputResponses":{"1":{"elicit":{},"listRoots":{}}}}`, 400, `cannot be set together with "elicit"`},
		{call, `{"name":"other"}`, 400, `name: differs from "t" in the path`},
		{call, `{} {}`, 400, `invalid JSON`},
		{call, `{"arguments":` + strings.Repeat("[", 300), 400, `deeper than 200`},
		{call, strings.Repeat(" ", 2001), 413, `limit of 2000 bytes`},
		{call + "?argumnets=1", ``, 400, `did you mean "arguments"?`},
		{"GET /v1/servers/s/tools?cursr=1", ``, 400, `invalid query: cursr: is not a known field; did you mean "cursor"?`},
		{"GET /v1/servers/s/tools:watch?context.logLevel=LOG_LEVEL_DEBG", ``, 400, `did you mean "LOG_LEVEL_DEBUG"?`},
		{"GET /v1/servers/s/tools?cursor=1&cursor=2", ``, 400, `cursor: is given twice`},
		{"GET /v1/servers/s/tools?server=other", ``, 400, `server: is given twice`},
		{"GET /v1/servers/s/tools?a=%zz", ``, 400, `invalid query`},
		{"GET /v1/servers/s/tools", `{"cursor":"1"}`, 400, `reads no body`},
		{"GET /v1/nothing", ``, 404, `ROUTE_NOT_FOUND`},
		{"GET /v1/servers/s/tools/t:call", ``, 404, `a tool is called by POST`},
		{"GET /v1/servers/s/tools/t:stream", ``, 404, `a tool is called by POST`},
		{"GET /v1/servers/s/tasks/1:cancel", ``, 404, `takes another HTTP method`},
		{"GET /v1/servers/s/tasks/1:update", ``, 404, `takes another HTTP method`},
		{"DELETE /v1/sessions/1:watch", ``, 404, `takes another HTTP method`},
		{"POST /v1/servers", ``, 404, `takes another HTTP method`},
	} {
		c.expectError(c.do(r.line, r.body), r.status, r.want)
	}
}

// A stream's error has a status of its own only if it comes before the headers, so the clock is the test's.
func TestErrorsAndDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		front := newFront(func(ctx context.Context, req *core.Request) (core.Result, error) {
			if req.Server == "slow" {
				<-ctx.Done()
				return core.Result{}, core.Ended(ctx)
			}
			return core.Result{}, core.Errorf(core.ServerDied, "it died: %s.", strings.Repeat("x", 1000))
		})
		do := func(line, timeout string) string {
			method, path, _ := strings.Cut(line, " ")
			reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, path, nil)
			request.Header.Set("Grpc-Timeout", timeout)
			front.ServeHTTP(reply, request)
			return fmt.Sprintf("%d %s", reply.Code, reply.Body)
		}
		c := client{T: t}
		for _, line := range []string{call, "POST /v1/servers/s/tools/t:stream", "GET /v1/servers/s/tools:watch"} {
			c.expectError(do(line, ""), 502, "SERVER_DIED", "x.")
			c.expectError(do(strings.Replace(line, "/s/", "/slow/", 1), "1m"), 504, "DEADLINE_EXCEEDED")
		}
		c.expectError(do(call, "soon"), 400, "Grpc-Timeout")
	})
}

func TestStreams(t *testing.T) {
	const progress, done = `{"result":{"progress":{"progress":1}}}`, `{"result":{"result":{"structuredContent":9007199254740993}}}`
	for name, form := range map[string]struct{ accept, contentType, before, after, beforeError string }{
		"lines":  {"*/*", "application/x-ndjson", "", "\n", ""},
		"events": {"application/json, text/event-stream;q=0.9", "text/event-stream", "data: ", "\n\n", "event: error\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps, left := make(chan string), make(chan struct{})
			c := serve(t, func(ctx context.Context, req *core.Request) (core.Result, error) {
				for {
					select {
					case <-ctx.Done():
						close(left)
						return core.Result{}, core.Ended(ctx)
					case step := <-steps:
						switch step {
						case "done":
							return result(`{"content":[],"structuredContent":9007199254740993}`)
						case "fail":
							return core.Result{}, core.Errorf(core.ServerDied, "it died")
						}
						req.Send(mcp.NoteProgress, rawjson.Object{rawjson.M("progress", rawjson.Int(1))})
					}
				}
			})
			// start returns a stream whose first message has arrived while the call still runs.
			start := func(quiet bool) (*http.Response, *bufio.Reader) {
				if !quiet {
					go func() { steps <- "progress" }()
				}
				response := c.open("POST /v1/servers/s/tools/t:stream", "", "Accept", form.accept)
				if quiet { // the headers came with nothing to say
					steps <- "progress"
				}
				c.expect(response.Header.Get("Content-Type"), form.contentType)
				reader, first := bufio.NewReader(response.Body), []byte(form.before+progress+form.after)
				got := make([]byte, len(first))
				must(io.ReadFull(reader, got))
				c.expect(string(got), string(first))
				return response, reader
			}

			_, reader := start(true)
			steps <- "done"
			c.expect(string(must(io.ReadAll(reader))), form.before+done+form.after)

			_, reader = start(false)
			steps <- "fail"
			last := strings.TrimPrefix(string(must(io.ReadAll(reader))), form.beforeError+form.before)
			c.expectError("200 "+string(must(rawjson.Clean([]byte(last))).Get("error")), 200, "SERVER_DIED", "it died")

			response, _ := start(false)
			_ = response.Body.Close()
			<-left
		})
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("context.logLevel=LOG_LEVEL_INFO&context.capabilities.roots", `{"arguments":{"a":1}}`)
	f.Add("", `{"inputResponses":{"1":{"elicit":{"action":1,"content":{"a":[1e2]}}}},"context":{"meta":{"a":null},"clientInfo":{"icons":[{}]}}}`)
	front := newFront(echo)
	f.Fuzz(func(t *testing.T, query, body string) {
		request, reply := httptest.NewRequest(http.MethodPost, "/v1/servers/s/tools/t:call", strings.NewReader(body)), httptest.NewRecorder()
		request.URL.RawQuery = query
		front.ServeHTTP(reply, request)
		if _, err := rawjson.Clean(reply.Body.Bytes()); err != nil && strings.Count(body+query, "[") < 100 || reply.Code >= 500 {
			t.Errorf("%d %s: %v", reply.Code, reply.Body, err)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	front, body := newFront(echo), `{"arguments":{"text":"`+strings.Repeat("x", 90)+`"}}`
	request := httptest.NewRequest(http.MethodPost, "/v1/servers/s/tools/t:call", strings.NewReader(body))
	b.ReportAllocs()
	for b.Loop() {
		request.Body = io.NopCloser(strings.NewReader(body))
		reply := httptest.NewRecorder()
		if front.ServeHTTP(reply, request); reply.Code != http.StatusOK {
			b.Fatal(reply.Body)
		}
	}
}
