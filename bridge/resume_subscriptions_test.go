package bridge_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const subscribedURI = "test://" + legacy

// reopen opens the stream of an editor's session, as its client does after a restart.
func (r *rig) reopen(id string) *host {
	h := &host{rig: r, notes: make(chan any, 1024)}
	stream := must(r.Do(r.ctx, http.MethodGet, "/mcp", "", "Mcp-Session-Id", id, "Authorization", "Bearer "+ordinaryKey, "Accept", "text/event-stream"))(r.t)
	equal(r.t, stream.StatusCode, http.StatusOK)
	h.workers.Go(func() { h.readLines(stream.Body, "data:") })
	r.t.Cleanup(func() {
		stream.Body.Close()
		h.workers.Wait()
	})
	return h
}

func TestASessionWithManySubscriptionsOutlastsARestart(t *testing.T) {
	t.Parallel()
	cfg := resumable(t)
	cfg.Servers = map[string]config.Server{"shared": cfg.Servers["shared"]}
	r := start(t, cfg)
	h := r.connect("http", legacy, "", ordinaryKey)
	const subscriptions = 40
	for i := range subscriptions {
		h.result("resources/subscribe", fmt.Sprintf(`{"uri":"%s/%d%s"}`, subscribedURI, i, strings.Repeat("x", 1000)))
	}
	r.Stop()
	r = start(t, cfg)
	status, _ := r.inSession(h.sessionID, ordinaryKey, "ping", "{}")
	if status != http.StatusOK {
		t.Fatalf("the session gets status %d", status)
	}
	h = r.reopen(h.sessionID)
	for told := map[string]bool{}; len(told) < subscriptions; {
		told[str(h.awaitNote("notifications/resources/updated"), "params", "uri")] = true
	}
}

func TestASubscriptionIsTakenUpOnAServerThatStartsLate(t *testing.T) {
	t.Parallel()
	for name, others := range map[string]map[string]config.Server{
		"alone":          {},
		"beside another": {"other": harness.Server(modern)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := resumable(t)
			late, link := cfg.Servers["shared"], filepath.Join(t.TempDir(), "server")
			program := late.Command
			equal(t, os.Symlink(program, link), nil)
			late.Command = link
			cfg.Servers = others
			cfg.Servers["late"] = late
			r := start(t, cfg)
			h := r.connect("http", legacy, "", ordinaryKey)
			h.result("resources/subscribe", `{"uri":"`+subscribedURI+`"}`)
			r.Stop()

			equal(t, os.Remove(link), nil)
			r = start(t, cfg)
			h = r.reopen(h.sessionID)
			equal(t, os.Symlink(program, link), nil)
			// The first notice says that the resource may have changed, and the second that it has.
			for range 2 {
				equal(t, str(h.awaitNote("notifications/resources/updated"), "params", "uri"), subscribedURI)
				status, _ := r.Fetch(t, http.MethodPost, "/tools/late/touch", `{"uri":"`+subscribedURI+`"}`, "Authorization", "Bearer "+ordinaryKey)
				equal(t, status, http.StatusOK)
			}
		})
	}
}
