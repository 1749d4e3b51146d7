package testserver

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

var toolNames = []string{
	"echo", "info", "reply", "big", "hang", "die", "deafen", "chatter", "flood", "change", "touch", "overlap",
	"ask", "visit", "task", "spawn", "strict", "files/read", "a.b", "_5x",
}

func (s *server) describe(name string) object {
	tool := object{"name": name, "description": "The test tool " + name + ".", "inputSchema": object{"type": "object"}}
	switch {
	case name == s.writer:
		tool["annotations"] = object{"readOnlyHint": false, "openWorldHint": false}
	case name == "echo":
		tool["annotations"] = object{"readOnlyHint": true}
		tool["inputSchema"] = object{"type": "object", "properties": object{"tag": object{"type": "string"}}}
	case name == "strict":
		tool["inputSchema"] = object{"type": "object", "required": []string{"n"}, "properties": object{"n": object{"type": "integer", "maximum": 9}}}
	case name == "task" && s.revision != modern:
		tool["execution"] = object{"taskSupport": "required"}
	}
	return tool
}

func say(said string) any { return object{"content": []any{object{"type": "text", "text": said}}} }

func marshal(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// callTool runs a tool. Each takes a "tag", which goes into the journal.
func (s *server) callTool(r *request) any {
	name := text(r.params, "name")
	args, isObject := r.params["arguments"].(object)
	if !isObject {
		return rpcError{"code": -32602, "message": "arguments is required"}
	}
	if r.params["requestState"] == nil {
		s.note("run %s %s", name, text(args, "tag"))
	}
	switch name {
	case "echo", "strict", "files/read", "a.b", "_5x", "for_elicitation": // its arguments, as text and as structured content
		result := say(marshal(args)).(object)
		result["structuredContent"] = args
		return result
	case "info": // what the process has seen
		capabilities := s.declared(r)
		s.mu.Lock()
		defer s.mu.Unlock()
		return say(marshal(object{
			"pid": os.Getpid(), "capabilities": capabilities, "params": r.params, "counts": s.counts, "roots": s.roots,
			"listens": len(s.listens), "peak": s.peak, "env": os.Environ(),
		}))
	case "reply": // {text}: the rest of the response, byte for byte
		s.write([]byte(`{` + strings.ReplaceAll(text(args, "text"), "BADBYTE", "\xff") + `,"jsonrpc":"2.0","id":` + string(r.ID) + `}`))
		return nil
	case "big": // {bytes}
		return say(strings.Repeat("x", number(args, "bytes")))
	case "hang": // sends progress, and waits to be cancelled
		s.progress(r, 0, text(args, "tag"))
		<-r.ctx.Done()
		return nil
	case "die": // having written {text}, with no line break
		fmt.Print(strings.ReplaceAll(text(args, "text"), "ID", string(r.ID)))
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(3)
	case "deafen": // stops reading its input for good
		return say("deaf")
	case "chatter", "flood": // {steps}: progress and a log for each
		return s.chatter(r, args)
	case "change": // {name, present, notices}: lists or unlists a tool
		s.mu.Lock()
		if delete(s.extra, text(args, "name")); args["present"] == true {
			s.extra[text(args, "name")] = true
		}
		s.mu.Unlock()
		for range number(args, "notices") {
			s.announce("")
		}
		return say("changed")
	case "touch": // {uri}: announces an update, and logs once the call has ended if {log}
		s.announce(text(args, "uri"))
		if args["log"] != nil {
			s.send(object{"id": r.ID, "result": say("touched")})
			s.notify("notifications/message", object{"level": "info", "data": args["log"]})
			return nil
		}
		return say("touched")
	case "keep": // remembers {value}, and says what it remembered before
		s.mu.Lock()
		defer s.mu.Unlock()
		before := s.kept
		s.kept = text(args, "value")
		return say(before)
	case "emit":
		return s.emit(args)
	case "overlap": // records how many calls were inside at once
		return s.overlap()
	case "ask":
		return s.converse(r, args, say)
	case "visit":
		return s.visit()
	case "misask":
		return s.misask(r, args)
	case "open": // lets one call that is gated go on
		s.gate <- struct{}{}
		return say("opened")
	case "slow": // its tag, after {ms}
		time.Sleep(time.Duration(number(args, "ms")) * time.Millisecond)
		return say(text(args, "tag"))
	case "gated": // its arguments, once open has been called
		<-s.gate
		return say(marshal(args))
	case "task":
		if args["gated"] == true {
			<-s.gate
		}
		return s.startTask(r, args)
	case "spawn": // starts a grandchild that only SIGKILL ends, and returns its pid
		child := exec.Command(os.Args[0], os.Args[1], "-stubborn")
		if err := child.Start(); err != nil {
			return rpcError{"code": -32603, "message": err.Error()}
		}
		return say(fmt.Sprint(child.Process.Pid))
	}
	if s.revision == modern {
		return rpcError{"code": -32602, "message": "Unknown tool: " + name}
	}
	result := say("MCP error -32602: Tool " + name + " not found").(object) // as the TypeScript SDK has it
	result["isError"] = true
	return result
}

func (s *server) progress(r *request, step int, said string) {
	if token := at(r.params, "_meta", "progressToken"); token != nil {
		s.notify("notifications/progress", object{"progressToken": token, "progress": step, "message": said})
	}
}

func (s *server) chatter(r *request, args object) any {
	s.mu.Lock()
	logs := s.level != "" || text(r.params, "_meta", "io.modelcontextprotocol/logLevel") != ""
	s.mu.Unlock()
	said := text(args, "tag")
	if text(r.params, "name") == "flood" {
		said += strings.Repeat(".", 1000)
	}
	for step := range number(args, "steps") {
		if s.progress(r, step+1, said); logs {
			s.notify("notifications/message", object{"level": "debug", "data": "below the level"})
			s.notify("notifications/message", object{"level": "info", "data": said})
		}
	}
	s.note("chattered %s", text(args, "tag"))
	return say(text(args, "tag"))
}

func (s *server) overlap() any {
	s.mu.Lock()
	s.inside++
	s.peak = max(s.peak, s.inside)
	s.mu.Unlock()
	time.Sleep(2 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inside--
	return say("done")
}

// visit refuses with -32042 the first time that this process runs it.
func (s *server) visit() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visited {
		s.visited = false
		return say("visited")
	}
	s.visited = true
	return rpcError{"code": -32042, "message": "Visit first", "data": object{"elicitations": []any{
		object{"mode": "url", "elicitationId": "e1", "url": "https://example.com/visit", "message": "Visit this"},
	}}}
}
