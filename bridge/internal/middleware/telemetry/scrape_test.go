package telemetry

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func scrapeOf(principal string) *http.Request {
	ctx := core.WithCaller(context.Background(), &core.Caller{Principal: principal})
	return httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil)
}

// unread is a response whose caller reads nothing until gone is closed.
type unread struct {
	*httptest.ResponseRecorder
	stalled  func()
	gone     chan struct{}
	deadline time.Time
}

func (u *unread) Write(text []byte) (int, error) {
	u.stalled()
	<-u.gone
	return len(text), nil
}

func (u *unread) SetWriteDeadline(t time.Time) error {
	u.deadline = t
	return nil
}

func TestUnreadScrapesShutNobodyElseOut(t *testing.T) {
	handler, gone := withEndlessList(t).Handler(), make(chan struct{})
	var scrapes sync.WaitGroup
	defer scrapes.Wait()
	defer close(gone)
	for i := range maxScrapes {
		stalled := make(chan struct{})
		w := &unread{ResponseRecorder: httptest.NewRecorder(), stalled: sync.OnceFunc(func() { close(stalled) }), gone: gone}
		scrapes.Go(func() { handler.ServeHTTP(w, scrapeOf("key:greedy")) })
		<-stalled
		if i == 0 && w.deadline.IsZero() {
			t.Error("an unread scrape keeps its place for ever")
		}
	}
	page := httptest.NewRecorder()
	if handler.ServeHTTP(page, scrapeOf("key:prometheus")); page.Code != http.StatusOK {
		t.Errorf("another caller gets %d: %s", page.Code, page.Body)
	}
}

func TestACallOfADeniedToolIsNotThatToolsFailure(t *testing.T) {
	telemetry := withEndlessList(t)
	denied := strings.ToLower(string(core.ToolNotFound))
	telemetry.tools.count(&ended{server: "demo", name: "listed", outcome: "ok"})
	telemetry.tools.count(&ended{server: "demo", name: "listed", outcome: denied})
	telemetry.tools.count(&ended{server: "demo", name: "listed, and never run", outcome: denied})
	wantLines(t, telemetry.page(),
		`calls_total{outcome="error",server="demo",tool="listed"} 0`,
		`calls_total{outcome="error",server="demo",tool="(other)"} 2`)
}
