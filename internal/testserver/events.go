package testserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// inexact is an integer that a float64 does not hold.
const inexact = "9007199254740993"

// eventLog is the state of the one series of events, which are numbered from 1. The cursor
// "cN" stands after event N. The server's mutex guards it.
type eventLog struct {
	last, forgotten int
	// polled is the position of the polls with the argument {live}, which have no cursors. It is nil before the first.
	polled *int
	// signals has what the tool emit has told the open streams to do.
	signals []string
	changed chan struct{}
}

// emit serves the tool of that name: {count} more events happen, {forget} drops all up to
// then, and each open stream does as {signal} says: error, terminate, close or heartbeat.
func (s *server) emit(args object) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.last += number(args, "count")
	if args["forget"] == true {
		s.log.forgotten = s.log.last
	}
	if signal := text(args, "signal"); signal != "" {
		s.log.signals = append(s.log.signals, signal)
	}
	close(s.log.changed)
	s.log.changed = make(chan struct{})
	return say(strconv.Itoa(s.log.last))
}

func cursorAt(n int) string { return "c" + strconv.Itoa(n) }

// position reads a request's cursor, of which none means now.
func (l eventLog) position(r *request) (n int, truncated bool) {
	cursor, isStated := r.params["cursor"].(string)
	if !isStated {
		return l.last, false
	}
	n, err := strconv.Atoi(strings.TrimPrefix(cursor, "c"))
	if err != nil || n < l.forgotten || n > l.last {
		return l.forgotten, true
	}
	return n, false
}

func (s *server) snapshot() eventLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log
}

// occurrence returns event n. The argument {bytes} pads it, and {exact} adds a large integer.
// With {second: {open, close, times}}, event 2 also has a 0 inside so many of each text.
func occurrence(r *request, n int) object {
	data := object{"n": n}
	if size := number(r.params, "arguments", "bytes"); size > 0 {
		data["padding"] = strings.Repeat("x", size)
	}
	if more := at(r.params, "arguments", "second"); more != nil && n == 2 {
		data["more"] = json.RawMessage(strings.Repeat(text(more, "open"), number(more, "times")) + "0" + strings.Repeat(text(more, "close"), number(more, "times")))
	}
	event := object{"eventId": "e" + strconv.Itoa(n), "name": r.params["name"], "timestamp": "2026-01-02T03:04:05Z", "data": data}
	if exact := at(r.params, "arguments", "exact"); exact != nil {
		data["big"], data["asked"], event["x-vendor"] = json.Number(inexact), exact, true
	}
	return event
}

func (s *server) serveEvents(r *request) any {
	if s.delivery == "" {
		return methodNotFound
	}
	eventNames := []string{s.event, "alarm.raised"}
	modes := strings.Split(s.delivery, ",")
	if r.Method == "events/list" {
		var events []any
		for _, name := range eventNames {
			events = append(events, object{
				"name": name, "description": "The test event " + name + ".", "delivery": modes,
				"inputSchema":   object{"type": "object", "properties": object{"bytes": object{"type": "integer"}}},
				"payloadSchema": object{"type": "object", "properties": object{"n": object{"type": "integer"}}},
			})
		}
		return object{"events": events}
	}
	name := text(r.params, "name")
	mode := cmp.Or(map[string]string{"events/poll": "poll", "events/stream": "push"}[r.Method], "webhook")
	switch {
	case !slices.Contains(eventNames, name):
		return rpcError{"code": -32023, "message": "Unknown event: " + name, "data": object{"kind": "event"}}
	case !slices.Contains(modes, mode):
		return rpcError{"code": -32026, "message": "No " + mode + " delivery", "data": object{"feature": "deliveryMode", "value": mode}}
	case mode == "poll":
		return s.poll(r)
	case mode == "push":
		return s.push(r)
	}
	return s.webhook(r)
}

func (s *server) poll(r *request) any {
	s.mu.Lock()
	log, live := s.log, at(r.params, "arguments", "live") == true
	from, truncated := log.position(r)
	if live && log.polled != nil {
		from = *log.polled
	}
	to := min(log.last, from+min(cmp.Or(number(r.params, "maxEvents"), 100), 1000))
	var cursor any = cursorAt(to)
	if live {
		s.log.polled, cursor = &to, nil
	}
	s.mu.Unlock()
	events := []any{}
	for n := from + 1; n <= to; n++ {
		events = append(events, occurrence(r, n))
	}
	return object{"events": events, "cursor": cursor, "truncated": truncated, "hasMore": to < log.last, "nextPollMs": 10}
}

func (s *server) push(r *request) any {
	notify := func(kind string, params object) {
		params["_meta"] = object{subscriptionID: r.ID}
		s.notify("notifications/events/"+kind, params)
	}
	heartbeat := cmp.Or(number(r.params, "heartbeatMs"), 30000)
	ticker := time.NewTicker(time.Duration(heartbeat) * time.Millisecond)
	defer ticker.Stop()
	log := s.snapshot()
	n, truncated := log.position(r)
	notify("active", object{"cursor": cursorAt(n), "truncated": truncated, "heartbeatMs": heartbeat})
	for obeyed := len(log.signals); ; log = s.snapshot() {
		if n < log.forgotten {
			n = log.forgotten
			notify("active", object{"cursor": cursorAt(n), "truncated": true, "heartbeatMs": heartbeat})
		}
		for n < log.last && r.ctx.Err() == nil {
			n++
			event := occurrence(r, n)
			event["cursor"] = cursorAt(n)
			notify("event", event)
		}
		for ; obeyed < len(log.signals); obeyed++ {
			switch log.signals[obeyed] {
			case "heartbeat":
				notify("heartbeat", object{"cursor": cursorAt(n)})
			case "error":
				notify("error", object{"error": object{"code": -32603, "message": "The source is down"}})
			case "terminate":
				notify("terminated", object{"error": object{"code": -32024, "message": "Access revoked", "data": object{"reason": "revoked"}}})
				return object{}
			case "close":
				return object{}
			}
		}
		select {
		case <-log.changed:
		case <-ticker.C:
			notify("heartbeat", object{"cursor": cursorAt(n)})
		case <-r.ctx.Done():
			return nil
		}
	}
}

// webhook keeps subscriptions and delivers nothing. Its result has the request's params under x-params.
func (s *server) webhook(r *request) any {
	id := fmt.Sprintf("%s %s", text(r.params, "name"), text(r.params, "delivery", "url"))
	s.note("%s %s", r.Method, id)
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.subscribed[id]
	s.subscribed[id] = r.Method == "events/subscribe"
	switch {
	case r.Method == "events/unsubscribe" && known:
		return object{}
	case r.Method == "events/unsubscribe":
		return rpcError{"code": -32023, "message": "No such subscription", "data": object{"kind": "subscription"}}
	}
	n, truncated := s.log.position(r)
	delete(r.params, "_meta")
	result := object{"id": id, "refreshBefore": "2099-01-01T00:00:00Z", "cursor": cursorAt(n), "truncated": truncated, "x-params": r.params}
	if ttl, isStated := r.params["ttlMs"]; isStated && ttl == nil {
		result["refreshBefore"] = nil
	}
	if known {
		result["deliveryStatus"] = object{"active": true, "lastDeliveryAt": nil, "lastError": "timeout"}
	}
	return result
}
