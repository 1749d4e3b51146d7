package testserver

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// question returns a request of a kind (form, url, sampling or roots) that says tag.
func question(kind, tag string) (method string, params object) {
	switch kind {
	case "url":
		return "elicitation/create", object{"mode": "url", "message": tag, "url": "https://example.com/", "elicitationId": "e1"}
	case "sampling":
		return "sampling/createMessage", object{"maxTokens": 9, "messages": []any{object{"role": "user", "content": object{"type": "text", "text": tag}}}}
	case "roots":
		return "roots/list", object{}
	}
	return "elicitation/create", object{"message": tag, "requestedSchema": object{
		"type": "object", "required": []string{"name"},
		"properties": object{
			"name": object{"type": "string"}, "age": object{"type": "integer", "minimum": 0},
			"likes": object{"type": "array", "items": object{"type": "string", "enum": []string{"tea", "jam"}}},
		},
	}}
}

// converse asks {kinds} (such as "form,url"; default form) at once, {rounds} times, whatever
// the client declared. Its result says the JSON array of all answers. A legacy server
// withdraws its questions after {withdrawMs}, or if {gated} once open has been called.
func (s *server) converse(r *request, args object, done func(string) any) any {
	kinds, tag := strings.Split(cmp.Or(text(args, "kinds"), "form"), ","), text(args, "tag")
	rounds := max(1, number(args, "rounds"))
	if s.revision == modern {
		return converseModern(r, kinds, tag, rounds, done)
	}
	ctx := r.ctx
	if ms := number(args, "withdrawMs"); ms > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(ms)*time.Millisecond)
		defer cancel()
	}
	if args["gated"] == true {
		gated, withdraw := context.WithCancel(ctx)
		defer withdraw()
		go func() {
			select {
			case <-s.gate:
				withdraw()
			case <-gated.Done():
			}
		}()
		ctx = gated
	}
	answers := make([]any, rounds*len(kinds))
	for round := range rounds {
		var group sync.WaitGroup
		for i, kind := range kinds {
			method, params := question(kind, tag)
			group.Go(func() { answers[round*len(kinds)+i] = s.ask(ctx, method, params) })
		}
		group.Wait()
	}
	s.note("answered %s", tag)
	return done(marshal(answers))
}

// misask sends a legacy request in any revision, and says and notes the answer. It asks on
// behalf of {task}, with {bytes} of padding, with params that are {garbled}, or {late}: {ms}
// after the call was cancelled.
func (s *server) misask(r *request, args object) any {
	method, form := question("form", text(args, "tag")+strings.Repeat(" ", number(args, "bytes")))
	if id := args["task"]; id != nil {
		form["_meta"] = object{"io.modelcontextprotocol/related-task": object{"taskId": id}}
	}
	var params any = form
	if args["garbled"] == true {
		params = []any{form}
	}
	if args["late"] == true {
		<-r.ctx.Done()
		time.Sleep(time.Duration(max(20, number(args, "ms"))) * time.Millisecond)
	}
	answer := marshal(s.ask(context.Background(), method, params))
	s.note("misasked %s", answer)
	return say(answer)
}

func converseModern(r *request, kinds []string, tag string, rounds int, done func(string) any) any {
	state := decode([]byte(text(r.params, "requestState")))
	answers, _ := state["answers"].([]any)
	requests := object{}
	given := make([]any, len(kinds))
	complete := true
	for i, kind := range kinds {
		method, params := question(kind, tag)
		delete(params, "elicitationId")
		requests["q"+strconv.Itoa(i)] = object{"method": method, "params": params}
		given[i] = at(r.params, "inputResponses", "q"+strconv.Itoa(i))
		complete = complete && given[i] != nil
	}
	if complete {
		answers = append(answers, given...)
	}
	if len(answers) == rounds*len(kinds) {
		return done(marshal(answers))
	}
	return object{"resultType": "input_required", "inputRequests": requests, "requestState": marshal(object{"answers": answers})}
}

// task is a task that asks for a form, or a modern one a question of {kind}, if {ask}; never ends if {hang}, and else ends at once.
type task struct {
	id, status, tag, kind string
	result                any
	cancelled             chan struct{}
	early                 chan message
}

func (s *server) taskState(t *task) object {
	state := object{"taskId": t.id, "status": t.status, "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z"}
	if s.revision != modern {
		state["ttl"], state["pollInterval"] = 60000, 20
		return state
	}
	state["ttlMs"], state["pollIntervalMs"] = 60000, 20
	switch t.status {
	case "input_required":
		method, params := question(t.kind, t.tag)
		state["inputRequests"] = object{"q0": object{"method": method, "params": params}}
	case "completed":
		state["result"] = t.result
	}
	return state
}

func (s *server) startTask(r *request, args object) any {
	const extension = "io.modelcontextprotocol/tasks"
	switch {
	case s.revision == modern && at(s.declared(r), "extensions", extension) == nil:
		return rpcError{"code": -32021, "message": "Needs tasks", "data": object{"requiredCapabilities": object{"extensions": object{extension: object{}}}}}
	case s.revision != modern && r.params["task"] == nil:
		return rpcError{"code": -32601, "message": "Needs a task"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &task{id: fmt.Sprint("t", len(s.tasks)), status: "working", tag: text(args, "tag"), kind: text(args, "kind"), cancelled: make(chan struct{})}
	s.tasks[t.id] = t
	created := s.taskState(t)
	switch {
	case args["ask"] == true:
		t.status = "input_required"
	case args["hang"] != true:
		t.status, t.result = "completed", say("task done")
	}
	if args["eager"] == true { // its question comes in one write with its creation
		method, params := question("form", t.tag)
		params["_meta"] = object{"io.modelcontextprotocol/related-task": object{"taskId": t.id}}
		t.status, t.result, t.early = "working", nil, make(chan message, 1)
		s.asked[`"early"`] = t.early
		s.write([]byte(marshal(object{"jsonrpc": "2.0", "id": r.ID, "result": object{"task": created}}) + "\n" +
			marshal(object{"jsonrpc": "2.0", "id": "early", "method": method, "params": params})))
		return nil
	}
	if s.revision != modern {
		return object{"task": created}
	}
	created["resultType"] = "task"
	return created
}

func (s *server) serveTask(r *request) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tasks[text(r.params, "taskId")]
	switch {
	case t == nil:
		return rpcError{"code": -32602, "message": "No such task"}
	case r.Method == "tasks/cancel" && t.result == nil && t.status != "cancelled":
		t.status = "cancelled"
		close(t.cancelled)
		s.note("task cancelled")
		if s.revision == modern {
			return object{}
		}
	case r.Method == "tasks/update":
		t.status, t.result = "completed", say(marshal([]any{at(r.params, "inputResponses", "q0")}))
		return object{}
	case r.Method == "tasks/result" && t.result == nil:
		asks := t.status == "input_required"
		s.mu.Unlock()
		var answer object
		if asks {
			method, params := question("form", t.tag)
			params["_meta"] = object{"io.modelcontextprotocol/related-task": object{"taskId": t.id}}
			answer = s.ask(r.ctx, method, params)
		} else if t.early != nil {
			m := <-t.early
			answer = decode(append(m.Result, m.Error...))
		} else {
			<-t.cancelled
		}
		if s.mu.Lock(); answer == nil {
			return rpcError{"code": -32603, "message": "The task was cancelled"}
		}
		t.status, t.result = "completed", say(marshal([]any{answer}))
	}
	if r.Method == "tasks/result" {
		return t.result
	}
	return s.taskState(t)
}
