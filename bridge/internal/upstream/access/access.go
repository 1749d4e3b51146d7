// Package access says whose tokens a server gets, and turns the server's refusal of credentials
// into what the caller can act on: a challenge, a command to run, or a link to sign in at.
package access

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// Options describe one server's layer.
type Options struct {
	Name   string
	Server config.Server
	Stores login.Stores
	Site   *login.Site
	Limits func() config.Limits
	Log    *slog.Logger
}

// Access is the layer.
type Access struct {
	Options
	// Accounts is nil for a server that nobody signs in to.
	Accounts *login.Accounts
	exchange *outbound.Exchange
	brought  []string
	next     core.Handler
}

// New returns the layer for a valid entry.
func New(opts Options) *Access {
	a := &Access{Options: opts, brought: outbound.NewForwarding(opts.Server).Names()}
	if tokens := opts.Stores.For(opts.Server); tokens != nil {
		a.Accounts = login.NewAccounts(opts.Server, tokens, opts.Log)
	} else if opts.Server.OAuth.Grant == config.GrantTokenExchange {
		a.exchange, _ = outbound.NewExchange(opts.Server) // the dialer reports a bad tls or proxy
	}
	return a
}

// Wrap puts a in front of next.
func (a *Access) Wrap(next core.Handler) core.Handler {
	if a.Server.URL == "" {
		return next
	}
	layer := *a // a reload may build another chain around it
	layer.next = next
	return &layer
}

// Close waits for renewals.
func (a *Access) Close() {
	if a.Accounts != nil {
		a.Accounts.Close()
	}
}

// Tokens returns where a caller's tokens come from, or nil.
func (a *Access) Tokens(c *core.Caller) outbound.TokenSource {
	switch {
	case a.exchange != nil:
		return a.exchange.For(c)
	case a.Accounts == nil, a.Server.OAuth.PerUser && c.Principal == "" && !c.Operator:
		return nil
	}
	return a.account(c)
}

func (a *Access) account(c *core.Caller) *login.Account {
	if a.Server.OAuth.PerUser {
		return a.Accounts.Of(c.Principal)
	}
	return a.Accounts.Of("")
}

const noExchangeForPeople = "people from auth.oidc cannot use server %q: it has grant: token_exchange, and the bridge keeps no access token " +
	"of theirs to exchange; they need an entry with grant: authorization_code and perUser"

// Warnings names the servers that people who sign in to the bridge cannot use.
func Warnings(cfg config.Config) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Servers)) {
		if s := cfg.Servers[name]; cfg.Auth.OIDC.Issuer != "" && !s.Disabled && s.OAuth.Grant == config.GrantTokenExchange {
			warnings = append(warnings, fmt.Sprintf(noExchangeForPeople, name))
		}
	}
	return warnings
}

// Handle implements [core.Handler].
func (a *Access) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	switch c := req.Caller; {
	case c.Operator:
	case a.exchange != nil && strings.HasPrefix(c.Principal, principal.UserPrefix):
		return core.Result{}, core.Errorf(core.PermissionDenied, noExchangeForPeople, a.Name)
	case a.exchange != nil && c.JWT == "":
		return core.Result{}, core.Errorf(core.PermissionDenied, "server %q is called with a token that is exchanged for the caller's JWT, and this caller showed none", a.Name)
	case a.Server.OAuth.PerUser && c.Principal == "":
		return core.Result{}, core.Errorf(core.Unauthenticated, "each user signs in to server %q, which an anonymous caller cannot", a.Name)
	case a.Server.OAuth.PerUser:
		return a.servePerUser(ctx, req)
	}
	return a.serve(ctx, req)
}

func (a *Access) serve(ctx context.Context, req *core.Request) (core.Result, error) {
	if a.Accounts == nil {
		result, err := a.next.Handle(ctx, req)
		return result, a.Explain(ctx, req.Caller, err)
	}
	account := a.account(req.Caller)
	for retried := false; ; retried = true {
		before := account.ID()
		result, err := a.next.Handle(ctx, req)
		err = a.Explain(ctx, req.Caller, err)
		// A refusal has the store read again, which may show a sign-in that another process has just made.
		if retried || !core.Is(err, core.LoginRequired) || core.AsError(err).MayHaveRun || req.State != "" || account.ID() == before {
			return result, err
		}
	}
}

// Explain puts the server's refusal of credentials in the caller's terms. Any other error stays as it is.
func (a *Access) Explain(ctx context.Context, c *core.Caller, err error) error {
	if e := core.AsError(err); e != nil && (e.Reason == core.Unauthenticated || e.Challenge != "") {
		return a.explain(ctx, c, *e)
	}
	return err
}

// maxChallenge bounds the server's challenge, if it is passed on.
const maxChallenge = 1024

func (a *Access) explain(ctx context.Context, c *core.Caller, e core.Error) *core.Error {
	challenge, invalid := e.Challenge, e.Reason == core.Unauthenticated
	scopes, missing := login.Scopes(challenge)
	if !missing {
		a.noteScopes(ctx, c, scopes)
		scopes = nil
	}
	names := slices.DeleteFunc(slices.Clone(a.brought), func(name string) bool { return len(c.Header[name]) == 0 })
	if len(names) == 0 && !hasOwnCredentials(a.Server) {
		names = a.brought // it should have brought one
	}
	switch e.Challenge = ""; {
	case a.Accounts != nil && (invalid || scopes != nil) && !a.bringsToken(c):
		if e.Reason, e.RPC = core.LoginRequired, nil; scopes != nil {
			if err := a.account(c).Want(ctx, scopes); err != nil && e.MayHaveRun {
				return core.AfterStart(err)
			} else if err != nil {
				return core.AsError(err)
			}
			e.Message += fmt.Sprintf("; it wants the scope %q", strings.Join(scopes, " "))
		}
		if e.Message += a.Remedy(); a.Server.OAuth.PerUser && !c.Operator {
			e.LoginURL = a.Site.Link(a.Name, c.Principal)
			e.Message = fmt.Sprintf("sign in to server %q at %s and call again", a.Name, e.LoginURL)
		}
	case len(names) == 0, a.Server.OAuth.TokenURL != "" && !a.bringsToken(c):
		if invalid { // nothing that the caller could renew is at fault
			e.Reason, e.Message = core.PermissionDenied, e.Message+a.Remedy()
		}
	case slices.Contains(names, "Authorization") && (len(c.Header["Authorization"]) > 0 || c.Principal == ""):
		if e.Challenge = "Bearer"; len(challenge) <= maxChallenge && httpguts.ValidHeaderFieldValue(challenge) {
			e.Challenge = cmp.Or(challenge, e.Challenge)
		}
	default:
		// A Bearer challenge would be taken to be about the token for the bridge.
		problem, list := "insufficient_scope", strings.Join(names, " ")
		if invalid {
			problem, e.Message = "invalid_token", e.Message+"; send a valid token in "+list
		}
		if e.Challenge = fmt.Sprintf("Forwarded realm=%+q, header=%q, error=%q", a.Name, list, problem); scopes != nil {
			e.Challenge += fmt.Sprintf(", scope=%+q", strings.Join(scopes, " "))
		}
	}
	return &e
}

// noteScopes has the next sign-in ask for the scopes of a first challenge, which only a call may get.
func (a *Access) noteScopes(ctx context.Context, c *core.Caller, scopes []string) {
	if a.Accounts != nil && len(scopes) > 0 && len(a.Server.OAuth.Scopes) == 0 && !a.bringsToken(c) {
		_ = a.account(c).Want(ctx, scopes) // the sign-in reports a store that fails
	}
}

// bringsToken reports whether the server's Authorization header is the caller's.
func (a *Access) bringsToken(c *core.Caller) bool {
	header, _ := outbound.NewForwarding(a.Server).Of(c)
	return header.Get("Authorization") != ""
}

func hasOwnCredentials(s config.Server) bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return s.OAuth.Grant+s.OAuth.TokenURL != ""
}

var plainWord = regexp.MustCompile(`^\w[\w.:/-]*$`)

// Remedy continues the message of a refusal with what the operator can do about it.
func (a *Access) Remedy() string {
	if login.Withheld(a.Server) {
		return "; this bridge has other callers, so it does not use its operator's login: " +
			"set oauth: {grant: authorization_code} to serve them all as that person, and add perUser: true to have each sign in"
	}
	if a.Accounts == nil {
		return "; check its headers or oauth in the config"
	}
	name := a.Name
	if !plainWord.MatchString(name) {
		name = "SERVER"
	}
	return "; it needs a login: run mcp-grpc login " + name + ", with the same --config or --url"
}
