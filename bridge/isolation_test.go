package bridge_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

// keep stores a value in the server's memory, and returns the one before it.
func (r *rig) keep(value string) string {
	r.t.Helper()
	return r.say("keep", `{"value":"`+value+`"}`)
}

func TestACallersStateIsItsOwnOnEveryFront(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r := startOne(t, revision, withKeys)
		last := map[string]string{}
		for i, c := range []func(*rig, string, string) caller{
			typedFront(unaryRound), typedFront(streamRound), typedFront(nil), typedFront(restRound(":call")), mcpFront("http", modern),
		} {
			for _, key := range []string{aliceKey, bobKey} {
				for _, capabilities := range []string{"", formOnly, everything} {
					value := fmt.Sprint(key[:3], i, len(capabilities))
					o := c(r, capabilities, key).call(r.ctx, call{tool: "keep", arguments: `{"value":"` + value + `"}`, answer: oblige})
					equal(t, []string{o.reason, o.text()}, []string{"", last[key]})
					last[key] = value
				}
			}
		}
		equal(t, len(r.journal.Lines("start")), 3)
	})
}

func TestAnotherBridgeKeepsCallersApart(t *testing.T) {
	t.Parallel()
	far := startOne(t, legacy, nil)
	cfg := harness.One(config.Server{URL: "grpc://" + far.GRPC})
	withKeys(&cfg, nil)
	r := start(t, cfg)
	equal(t, []string{r.as(aliceKey).keep("hers"), r.as(bobKey).keep("his"), r.as(aliceKey).keep("")}, []string{"", "", "hers"})
}

func TestEachPersonBehindOneKeyHasARemoteSession(t *testing.T) {
	t.Parallel()
	far := startOne(t, legacy, nil)
	cfg := harness.One(config.Server{URL: far.HTTP + "/mcp", Protocol: legacy, MapHeaders: map[string]string{"x-token": "x-person"}})
	withKeys(&cfg, nil)
	r := start(t, cfg).as(aliceKey)
	jwt := func(subject string, issued int) *rig {
		part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
		return r.with("x-token", "Bearer "+part(`{"alg":"HS256"}`)+"."+part(fmt.Sprintf(`{"sub":%q,"iat":%d}`, subject, issued))+"."+part("signature"))
	}
	ann, ben := r.with("x-token", "ann"), r.with("x-token", "ben")
	equal(t, []string{ann.keep("hers"), ben.keep("his"), ann.keep("")}, []string{"", "", "hers"})
	equal(t, []string{jwt("ann", 1).keep("hers"), jwt("ben", 1).keep("his"), jwt("ann", 2).keep("")}, []string{"", "", "hers"})
}

func TestStateOutlastsATimeoutAndAnEdit(t *testing.T) {
	t.Parallel()
	server := harness.Server(legacy)
	r := start(t, harness.One(server))
	r.keep("kept")
	ctx, cancel := context.WithCancel(r.ctx)
	typedFront(nil)(r, formOnly, "").call(ctx, call{tool: "ask", answer: func(question any) any { cancel(); return oblige(question) }})
	cancel()
	server.ExcludeTools, server.MaxSessions, server.AskingTools = []string{"die*"}, 64, []string{"ask"}
	equal(t, r.Reload(harness.One(server)), nil)
	r.fail("die", "", "TOOL_NOT_FOUND")
	contains(t, r.say("info", ""), `"tools/call":3`)

	equal(t, r.Reload(harness.One(changed(server, "2"))), nil)
	lost := r.fail("info", "", "SESSION_LOST")
	contains(t, lost.GetMessage(), "reload", "state: shared")
	equal(t, lost.GetMayHaveRun(), false)
	contains(t, r.say("info", ""), "GENERATION=2")
}

func TestAPrincipalIsToldOfARestart(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern))
	withKeys(&cfg, nil)
	cfg.StateDir = t.TempDir()
	first := rigFor(t, harness.StartAt(t, testport.Listen(t, testport.Reserve(t)), cfg))
	first.as(aliceKey).keep("hers")
	first.Stop()
	equal(t, start(t, cfg).as(aliceKey).keep("on another bridge"), "")
	r := rigFor(t, harness.StartAt(t, testport.Listen(t, first.GRPC), cfg))
	contains(t, r.as(aliceKey).fail("keep", "", "SESSION_LOST").GetMessage(), "restarted")
	equal(t, []string{r.as(aliceKey).keep("again"), r.as(bobKey).keep("his")}, []string{"", ""})
}

// The next release finds the marks that this one has stored, so this sample never changes.
func TestAStoredMarkOfFormat1TellsOfARestart(t *testing.T) {
	t.Parallel()
	cfg := harness.One(harness.Server(modern))
	withKeys(&cfg, nil)
	cfg.StateDir = t.TempDir()
	listener := testport.Listen(t, testport.Reserve(t))
	records := store.InDirectory(cfg.StateDir)
	defer records.Close()
	must(records.Put(t.Context(), "state\x00"+listener.Addr().String()+"\x00s\x00key:alice\x00", []byte{1}, time.Hour))(t)
	r := rigFor(t, harness.StartAt(t, listener, cfg))
	contains(t, r.as(aliceKey).fail("keep", "", "SESSION_LOST").GetMessage(), "restarted")
}

func TestManyQuestionsAreOpenOnOneProcess(t *testing.T) {
	t.Parallel()
	for _, state := range []config.State{config.StateNone, config.StateSingle} {
		r := startOne(t, legacy, func(_ *bridge.Config, s *config.Server) { s.State = state })
		var answers []func()
		for i := range 12 {
			tag := fmt.Sprint("call", i)
			req, questions := r.ask(request("ask", `{"tag":"`+tag+`"}`, formOnly))
			equal(t, questions["1"].GetElicit().GetMessage(), tag)
			answers = append(answers, func() {
				contains(t, r.finish(answered(req, questions, `{"action":"accept","content":{"name":"`+tag+`"}}`)), `"`+tag+`"`)
			})
		}
		r.say("echo", "") // waits for no person
		var callers sync.WaitGroup
		for _, answer := range answers {
			callers.Go(answer)
		}
		callers.Wait()
		equal(t, len(r.journal.Lines("start")), 1)
	}
}

func TestACancelledCallsLateQuestionReachesNoOtherCaller(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) { withKeys(cfg, s); s.State = config.StateSingle })
	cancel := r.inBackground(func(ctx context.Context) {
		typedFront(nil)(r, formOnly, aliceKey).call(ctx, call{tool: "misask", arguments: `{"late":true,"ms":2000}`, answer: oblige})
	})
	r.journal.Await(t, "run misask", 1)
	cancel()
	r.inBackground(func(ctx context.Context) {
		typedFront(nil)(r, formOnly, bobKey).call(ctx, call{tool: "hang", answer: func(question any) any {
			t.Error("the next caller was asked the cancelled call's question")
			return oblige(question)
		}})
	})
	r.journal.Await(t, "misasked", 1)
	contains(t, r.journal.Lines("misasked")[0], "cancelled call")
}

func TestAnEmptyListOfAskingToolsTakesNoLease(t *testing.T) {
	t.Parallel()
	journal := harness.NewJournal(t)
	server := harness.Server(legacy, "-journal", string(journal))
	path := filepath.Join(t.TempDir(), "config.json")
	entry := object{"command": server.Command, "args": server.Args, "state": "shared", "askingTools": []string{}}
	equal(t, os.WriteFile(path, []byte(encode(object{"mcpServers": object{"s": entry}})), 0o600), nil)
	cfg, _, err := config.Load(path)
	r := start(t, must(cfg, err)(t))
	pids := map[any]bool{}
	for _, tag := range []string{"1", "2"} { // a leased process would be stopped after each
		cancel := r.inBackground(func(ctx context.Context) { r.neverAsked(ctx, "hang", `{"tag":"`+tag+`"}`) })
		journal.Await(t, "run hang "+tag, 1)
		pids[at(decode(r.finish(request("info", "", formOnly))), "pid")] = true
		cancel()
	}
	equal(t, []int{len(pids), len(journal.Lines("start"))}, []int{1, 2})
}

// waitsFor makes a call over REST that must pass its deadline, and checks what it was waiting for.
func (r *rig) waitsFor(key, tool, capabilities, what string) {
	r.t.Helper()
	harness.Until(r.t, "the call waits for "+what, func() bool { // a process may still be starting
		body := `{"context":{"capabilities":` + capabilities + `}}`
		code, reply := r.Fetch(r.t, http.MethodPost, "/v1/servers/s/tools/"+tool+":call", body, "Authorization", "Bearer "+key, "Grpc-Timeout", "300m")
		equal(r.t, code, http.StatusGatewayTimeout)
		return strings.Contains(reply, what)
	})
}

func TestAnOpenQuestionOnASingleProcessHoldsUpOthersThatMayBeAsked(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, func(cfg *bridge.Config, s *config.Server) { withKeys(cfg, s); s.State = config.StateSingle })
	alice, bob := r.as(aliceKey), r.as(bobKey)
	req, questions := alice.ask(request("ask", "", formOnly))
	bob.say("echo", "")
	r.waitsFor(bobKey, "ask", formOnly, "another caller's call")
	alice.finish(answered(req, questions, ada))
	req, questions = bob.ask(request("ask", "", formOnly))
	contains(t, bob.finish(answered(req, questions, ada)), "Ada")
}

func TestWritesTakeTurnsAcrossAReload(t *testing.T) {
	t.Parallel()
	journal := harness.NewJournal(t)
	server := harness.Server(legacy, "-journal", string(journal), "-writer", "hang")
	keyed := func(s config.Server) bridge.Config { cfg := harness.One(s); withKeys(&cfg, nil); return cfg }
	r := start(t, keyed(server))
	r.inBackground(func(ctx context.Context) { typedFront(nil)(r, "", aliceKey).call(ctx, call{tool: "hang"}) })
	journal.Await(t, "run hang", 1)
	equal(t, r.Reload(keyed(changed(server, "2"))), nil)
	r.waitsFor(bobKey, "hang", "{}", "other calls that write")
	equal(t, len(journal.Lines("run hang")), 1)
}

func TestAWriteThatWaitsOnItsOwnProcessHoldsUpNoOtherCaller(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, withKeys, "-writer", "overlap")
	alice := typedFront(nil)(r, formOnly, aliceKey)
	r.inBackground(func(ctx context.Context) { alice.call(ctx, call{tool: "hang", answer: oblige}) })
	r.journal.Await(t, "run hang", 1)
	r.waitsFor(aliceKey, "overlap", formOnly, "its turn on the server's process")
	r.inBackground(func(ctx context.Context) { alice.call(ctx, call{tool: "overlap", answer: oblige}) })
	for range 10 {
		r.as(bobKey).say("overlap", "")
	}
	equal(t, r.runs("overlap"), 10)
}
