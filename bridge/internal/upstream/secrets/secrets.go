// Package secrets keeps what a server's entry holds in secret out of the errors and logs that its
// callers get. Results that succeed are left as they are.
package secrets

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/redact"
)

// minTarget is the length from which a URL's path and query may hold a key that looks like none.
const minTarget = 12

// Secrets are one server's.
type Secrets struct{ redact.Set }

// Of returns the secrets of a server. Known are those of the whole config, which also has the
// values that were filled in from variables.
func Of(server config.Server, known []string) Secrets {
	own := config.Config{Servers: map[string]config.Server{"": server}}.Secrets()
	entry := fmt.Sprintf("%s %s %s %s %s", server.URL, server.Args, server.Env, server.Headers, server.ToolOverrides)
	for _, secret := range known {
		if strings.Contains(entry, secret) {
			own = append(own, secret)
		}
	}
	header := http.Header{}
	for name, value := range server.Headers {
		header.Add(name, value)
	}
	if u, err := url.Parse(server.URL); err == nil && strings.HasPrefix(u.Scheme, "http") && len(u.RequestURI()) >= minTarget {
		own = append(own, u.RequestURI())
	}
	return Secrets{redact.New(append(own, outbound.SecretsIn(header)...))}
}

// Wrap returns next with the secrets hidden.
func (s Secrets) Wrap(next core.Handler) core.Handler {
	if len(s.Set) == 0 {
		return next
	}
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Notify != nil && (req.LogLevel != "" || mcp.IsLongLived(req.Method)) {
			req = s.inNotifications(req)
		}
		result, err := next.Handle(ctx, req)
		if err != nil {
			return result, s.inError(*core.AsError(err))
		}
		if outbound.ReportsFailure(result.Body) {
			result.Body = s.Object(result.Body)
		}
		return result, nil
	})
}

// OfWebhook returns next with the signing secret in a request hidden.
func OfWebhook(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		secret := strings.TrimPrefix(req.Params.Get("delivery").Get("secret").Text(), "whsec_")
		return Secrets{redact.New([]string{secret})}.Wrap(next).Handle(ctx, req)
	})
}

func (s Secrets) inNotifications(req *core.Request) *core.Request {
	notify := req.Notify
	req = req.Clone()
	req.Notify = func(n core.Notification) {
		if n.Method == mcp.NoteLog || n.Params.Get("error") != nil || outbound.ReportsFailure(n.Params) {
			n.Params = s.Object(n.Params)
		}
		notify(n)
	}
	return req
}

func (s Secrets) inError(e core.Error) *core.Error {
	e.Message = s.Text(e.Message)
	e.Violations = slices.Clone(e.Violations)
	for i, v := range e.Violations {
		e.Violations[i].Description = s.Text(v.Description)
	}
	if e.RPC != nil {
		rpc := *e.RPC
		rpc.Message, rpc.Data = s.Text(rpc.Message), s.JSON(rpc.Data)
		e.RPC = &rpc
	}
	return &e
}
