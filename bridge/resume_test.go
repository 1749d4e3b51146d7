package bridge_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func resumable(t *testing.T) bridge.Config {
	shared := harness.Server(legacy)
	shared.State = config.StateShared
	cfg := bridge.Config{Servers: map[string]config.Server{"s": harness.Server(legacy), "unused": harness.Server(modern), "shared": shared}, StateDir: t.TempDir()}
	cfg.Auth.APIKeys = map[string]string{"greedy": greedyKey, "ordinary": ordinaryKey}
	return cfg
}

// inSession sends a request with a session's id, and returns the status and the response.
func (r *rig) inSession(id, key, method, params string) (int, string) {
	return r.Fetch(r.t, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`,
		"Mcp-Session-Id", id, "Authorization", "Bearer "+key)
}

func TestAnEditorsSessionOutlastsRestarts(t *testing.T) {
	t.Parallel()
	cfg := resumable(t)
	r := start(t, cfg)
	open, closed, revoked := r.connect("http", legacy, formOnly, ordinaryKey), r.connect("http", legacy, "", ordinaryKey), r.connect("http", legacy, "", greedyKey)
	open.result("tools/call", `{"name":"s__echo"}`)
	open.result("tools/call", `{"name":"shared__echo"}`)
	closeSession := func(h *host) {
		status, _ := r.Fetch(t, http.MethodDelete, "/mcp", "", "Mcp-Session-Id", h.sessionID, "Authorization", "Bearer "+ordinaryKey)
		equal(t, status, http.StatusNoContent)
	}
	refused := func(h *host, key string, want int) {
		t.Helper()
		status, _ := r.inSession(h.sessionID, key, "ping", "{}")
		equal(t, status, want)
	}
	says := func(method, params, want string) {
		t.Helper()
		_, text := r.inSession(open.sessionID, ordinaryKey, method, params)
		contains(t, text, want)
	}
	restart := func() {
		r.Stop()
		r = start(t, cfg)
	}
	closeSession(closed)

	restart()
	refused(closed, ordinaryKey, http.StatusNotFound)
	refused(open, greedyKey, http.StatusNotFound)
	says("tools/list", "{}", "for_elicitation")
	says("tools/call", `{"name":"shared__echo"}`, `"result"`)
	says("tools/call", `{"name":"unused__echo"}`, `"result"`)
	says("tools/call", `{"name":"s__echo"}`, "SESSION_LOST")
	says("tools/call", `{"name":"s__echo"}`, `"result"`)

	delete(cfg.Auth.APIKeys, "greedy")
	restart()
	refused(revoked, greedyKey, http.StatusUnauthorized)
	says("tools/call", `{"name":"unused__echo"}`, "SESSION_LOST")
	closeSession(open)
	refused(open, ordinaryKey, http.StatusNotFound)

	restart()
	refused(open, ordinaryKey, http.StatusNotFound)
}

func TestASessionIsStoredOnceItsDirectoryCanBeWritten(t *testing.T) {
	t.Parallel()
	cfg := resumable(t)
	cfg.StateDir = filepath.Join(cfg.StateDir, "state")
	equal(t, os.WriteFile(cfg.StateDir, nil, 0o600), nil)
	r := start(t, cfg)
	h := r.connect("http", legacy, "", ordinaryKey)
	h.result("ping", "{}")
	r.Log.Await(t, "is not stored yet")
	equal(t, os.Remove(cfg.StateDir), nil)
	harness.Until(t, "the session is stored", func() bool { return len(must(filepath.Glob(filepath.Join(cfg.StateDir, "*.record")))(t)) > 0 })
	r.Stop()
	status, _ := start(t, cfg).inSession(h.sessionID, ordinaryKey, "ping", "{}")
	equal(t, status, http.StatusOK)
}

func TestASessionIsNotSaidToBeClosedWhileItIsStillStored(t *testing.T) {
	t.Parallel()
	cfg := resumable(t)
	cfg.StateDir = filepath.Join(cfg.StateDir, "state")
	r := start(t, cfg)
	h := r.connect("http", legacy, "", ordinaryKey)
	closeSession := func() int {
		status, _ := r.Fetch(t, http.MethodDelete, "/mcp", "", "Mcp-Session-Id", h.sessionID, "Authorization", "Bearer "+ordinaryKey)
		return status
	}
	equal(t, os.Rename(cfg.StateDir, cfg.StateDir+".away"), nil)
	equal(t, os.WriteFile(cfg.StateDir, nil, 0o600), nil)
	equal(t, []int{closeSession(), closeSession()}, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable})
	r.Stop()

	equal(t, os.Remove(cfg.StateDir), nil)
	equal(t, os.Rename(cfg.StateDir+".away", cfg.StateDir), nil)
	r = start(t, cfg)
	equal(t, []int{closeSession(), closeSession()}, []int{http.StatusNoContent, http.StatusNotFound})
}

func TestAStoredSessionOfFormat1IsTakenUpWhole(t *testing.T) {
	t.Parallel()
	const id = "the-id-of-a-stored-session"
	cfg := resumable(t)
	records := store.InDirectory(cfg.StateDir)
	defer records.Close()
	must(records.Put(t.Context(), "session\x00"+id, must(os.ReadFile("testdata/session1.json"))(t), time.Hour))(t)
	r := start(t, cfg)
	_, text := r.inSession(id, ordinaryKey, "tools/list", "{}")
	contains(t, text, "for_elicitation")
	_, text = r.inSession(id, ordinaryKey, "tools/call", `{"name":"s__echo"}`)
	contains(t, text, "SESSION_LOST")

	h := &host{rig: r, notes: make(chan any, 64)}
	stream := must(r.Do(r.ctx, http.MethodGet, "/mcp", "", "Mcp-Session-Id", id, "Authorization", "Bearer "+ordinaryKey, "Accept", "text/event-stream"))(t)
	h.workers.Go(func() { h.readLines(stream.Body, "data:") })
	defer h.workers.Wait()
	defer stream.Body.Close()
	equal(t, str(h.awaitNote("notifications/resources/updated"), "params", "uri"), "test://2025-11-25")
}
