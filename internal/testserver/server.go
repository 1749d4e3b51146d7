// Package testserver is an MCP server on stdio for tests: of either era, and as sloppy as
// its flags ask. It shares no code with the bridge, so that one mistake cannot pass for two.
package testserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const modern = "2026-07-28"

type object = map[string]any

type message struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

// request is a request being served.
type request struct {
	message
	ctx    context.Context
	params object
}

// rpcError is a JSON-RPC error to reply with.
type rpcError object

type server struct {
	revision, discover, listChanged, scope, journal string
	dieOnce, writer, skills, delivery, event        string
	startDelay                                      time.Duration
	ttl, pageSize, padding                          int
	noisy, split, stubborn, ping, rootsAtStart      bool

	writing sync.Mutex

	mu           sync.Mutex
	initialized  object // the params of initialize
	level, kept  string
	cancels      map[string]context.CancelFunc
	asked        map[string]chan message
	lastAsked    int
	listens      map[string]object
	subscribed   map[string]bool
	extra        map[string]bool
	counts       map[string]int
	roots        any
	tasks        map[string]*task
	log          eventLog
	visited      bool
	inside, peak int
	deaf, gate   chan struct{}
}

// Run serves stdin and stdout until stdin ends.
func Run(args []string) error {
	s := &server{
		cancels: map[string]context.CancelFunc{}, asked: map[string]chan message{}, listens: map[string]object{},
		subscribed: map[string]bool{}, extra: map[string]bool{}, counts: map[string]int{}, tasks: map[string]*task{},
		deaf: make(chan struct{}, 1), gate: make(chan struct{}), log: eventLog{changed: make(chan struct{})},
	}
	flags := flag.NewFlagSet("testserver", flag.ContinueOnError)
	flags.StringVar(&s.revision, "revision", "2025-11-25", "the one revision that it speaks")
	flags.StringVar(&s.discover, "discover", "refuse", "what a legacy server does on server/discover: refuse, exit, silent or empty")
	flags.StringVar(&s.listChanged, "list-changed", "true", "tools.listChanged: true, false, null, unstated, or none for no tools capability")
	flags.StringVar(&s.scope, "scope", "public", "a modern list's cacheScope")
	flags.StringVar(&s.journal, "journal", "", "a file to append a line to for each start, tool run and cancellation")
	flags.StringVar(&s.dieOnce, "die-once", "", "exit on this method, unless the journal says that a process has")
	flags.DurationVar(&s.startDelay, "start-delay", 0, "how long it takes to start")
	flags.IntVar(&s.ttl, "ttl", 0, "a modern list's ttlMs")
	flags.IntVar(&s.pageSize, "page-size", 0, "tools in a page")
	flags.IntVar(&s.padding, "tools", 0, "list this many more tools")
	flags.BoolVar(&s.noisy, "noisy", false, "print text on stdout before each message")
	flags.BoolVar(&s.split, "split", false, "write each message a byte at a time")
	flags.BoolVar(&s.stubborn, "stubborn", false, "ignore SIGTERM and the end of input")
	flags.BoolVar(&s.ping, "ping", false, "ping with id 0, and wait for the answer, before the handshake's result")
	flags.BoolVar(&s.rootsAtStart, "roots", false, "ask for roots after the handshake and when they change")
	flags.StringVar(&s.writer, "writer", "", "a tool that says it writes, and only to its own world")
	flags.StringVar(&s.skills, "skills", "", "serve skills, with this label in their files")
	flags.StringVar(&s.delivery, "events", "", "serve events by these modes, such as push,poll,webhook")
	flags.StringVar(&s.event, "event", "tick", "the name of its first type of event")
	flags.IntVar(&s.log.last, "backlog", 0, "how many events have happened at the start")
	flags.IntVar(&s.log.forgotten, "forgotten", 0, "how many of those can no longer be replayed")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if s.stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	s.note("start %d", os.Getpid())
	time.Sleep(s.startDelay)
	for lines := bufio.NewReaderSize(os.Stdin, 1<<16); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			break
		}
		var m message
		if err := json.Unmarshal(line, &m); err != nil {
			return fmt.Errorf("the bridge wrote invalid JSON: %w", err)
		}
		s.receive(m)
		if len(s.deaf) > 0 {
			time.Sleep(time.Hour)
		}
	}
	if s.stubborn {
		time.Sleep(time.Hour)
	}
	return nil
}

func (s *server) note(format string, args ...any) {
	if s.journal == "" {
		return
	}
	if f, err := os.OpenFile(s.journal, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintf(f, format+"\n", args...)
		_ = f.Close()
	}
}

func decode(text []byte) (value object) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // absent params are nil
	return value
}

// at follows member names down from value.
func at(value any, path ...string) any {
	for _, name := range path {
		parent, _ := value.(object)
		value = parent[name]
	}
	return value
}

func text(value any, path ...string) string {
	s, _ := at(value, path...).(string)
	return s
}

func number(value any, path ...string) int {
	n, _ := at(value, path...).(json.Number)
	i, _ := n.Int64()
	return int(i)
}

func (s *server) receive(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	params := decode(m.Params)
	switch {
	case m.Method == "":
		if reply := s.asked[string(m.ID)]; reply != nil {
			reply <- m
		}
	case m.Method == "notifications/cancelled":
		if cancel := s.cancels[fmt.Sprint(params["requestId"])]; cancel != nil {
			s.counts["cancelled"]++
			s.note("cancelled")
			cancel()
		}
	case m.ID == nil:
		s.counts[m.Method]++
		if s.rootsAtStart && at(s.initialized, "capabilities", "roots") != nil {
			go s.fetchRoots()
		}
	default:
		s.counts[m.Method]++
		if text(params, "name") == "deafen" {
			s.deaf <- struct{}{}
		}
		ctx, cancel := context.WithCancel(context.Background())
		s.cancels[string(m.ID)] = cancel
		go s.serve(&request{m, ctx, params}, cancel)
	}
}

func (s *server) serve(r *request, cancel context.CancelFunc) {
	defer cancel()
	outcome := s.dispatch(r)
	s.mu.Lock()
	delete(s.cancels, string(r.ID))
	s.mu.Unlock()
	switch outcome := outcome.(type) {
	case rpcError:
		s.send(object{"id": r.ID, "error": outcome})
	case object:
		if s.revision == modern && outcome["resultType"] == nil {
			outcome["resultType"] = "complete"
		}
		if r.ctx.Err() == nil {
			s.send(object{"id": r.ID, "result": outcome})
		}
	}
}

func (s *server) send(m object) {
	m["jsonrpc"] = "2.0"
	line, err := json.Marshal(m)
	if err != nil {
		panic(err)
	}
	s.write(line)
}

func (s *server) write(line []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if line = append(line, '\n'); s.noisy {
		line = append([]byte("Server listening on stdio...\n\n{\"level\":30,\"msg\":\"hi\"}\r\n[info] ready\nno line break: "), line...)
	}
	for len(line) > 0 && s.split {
		_, _ = os.Stdout.Write(line[:1])
		line = line[1:]
	}
	_, _ = os.Stdout.Write(line)
}

func (s *server) notify(method string, params object) {
	s.send(object{"method": method, "params": params})
}

// ask sends a legacy server's request. If ctx ends first it withdraws it and returns nil.
func (s *server) ask(ctx context.Context, method string, params any) object {
	reply := make(chan message, 1)
	s.mu.Lock()
	id := s.lastAsked
	s.lastAsked++
	s.asked[fmt.Sprint(id)] = reply
	s.mu.Unlock()
	s.send(object{"id": id, "method": method, "params": params})
	select {
	case m := <-reply:
		if m.Error != nil {
			return object{"error": decode(m.Error)}
		}
		return decode(m.Result)
	case <-ctx.Done():
		s.notify("notifications/cancelled", object{"requestId": id})
		return nil
	}
}

func (s *server) fetchRoots() {
	roots := s.ask(context.Background(), "roots/list", nil)["roots"]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roots = roots
}

func (s *server) capabilities() object {
	tools := object{}
	if s.listChanged != "unstated" {
		tools["listChanged"] = json.RawMessage(s.listChanged)
	}
	capabilities := object{"tools": tools, "resources": object{"subscribe": true}, "prompts": object{}, "logging": object{}, "completions": object{}}
	extensions := object{}
	switch s.revision {
	case modern:
		extensions["io.modelcontextprotocol/tasks"] = object{}
	case "2025-11-25":
		capabilities["tasks"] = object{"cancel": object{}, "requests": object{"tools": object{"call": object{}}}}
	}
	if s.skills != "" {
		extensions["io.modelcontextprotocol/skills"] = object{"directoryRead": true}
	}
	if s.delivery != "" {
		extensions["io.modelcontextprotocol/events"] = object{}
	}
	if len(extensions) > 0 {
		capabilities["extensions"] = extensions
	}
	if s.listChanged == "none" {
		delete(capabilities, "tools")
	}
	return capabilities
}

// declared returns the client's capabilities, as this request knows them.
func (s *server) declared(r *request) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revision == modern {
		return at(r.params, "_meta", "io.modelcontextprotocol/clientCapabilities")
	}
	return at(s.initialized, "capabilities")
}
