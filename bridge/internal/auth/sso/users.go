package sso

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// pageSize is how many users make a page. The roster's record in which it is reached is listed whole.
const pageSize = 500

// User is a principal who is signed in to the bridge, or to a server through it.
type User struct {
	Principal string
	SignIns   []SignIn
	// Servers are those with perUser for which tokens are stored.
	Servers []string
}

// SignIn is one client's access as a person.
type SignIn struct {
	Client, Redirect, Resource string
	Began, Renewed             time.Time
}

func (s *Server) roster() login.Roster {
	return login.Roster{Store: s.Store, PublicURL: s.Site.PublicURL()}
}

// Users returns one page, and where the next one starts. The first starts at 0, and 0 follows the last.
func (s *Server) Users(ctx context.Context, start int) (users []User, next int, err error) {
	for next = start; next < login.RosterPages && len(users) < pageSize; next++ {
		names, err := s.roster().Page(ctx, next)
		if err != nil {
			return nil, 0, err
		}
		for _, name := range names {
			user, err := s.user(ctx, name)
			if err != nil {
				return nil, 0, err
			}
			if len(user.SignIns)+len(user.Servers) > 0 {
				users = append(users, user)
			}
		}
	}
	return users, next % login.RosterPages, ctx.Err()
}

func (s *Server) user(ctx context.Context, name string) (User, error) {
	user := User{Principal: name}
	if i := s.current.Load(); i != nil {
		p, _, err := i.read(ctx, idOf(name))
		if err != nil {
			return user, err
		}
		for _, in := range p.SignIns {
			user.SignIns = append(user.SignIns, SignIn{in.Name, in.Redirect, i.url + in.Route, in.Began, in.Vouched})
		}
	}
	for server, account := range s.accountsOf(name) {
		connected, err := account.IsSignedIn(ctx)
		if err != nil {
			return user, err
		}
		if connected {
			user.Servers = append(user.Servers, server)
		}
	}
	return user, nil
}

func (s *Server) accountsOf(name string) iter.Seq2[string, *login.Account] {
	return func(yield func(string, *login.Account) bool) {
		for _, server := range s.Servers() {
			if accounts := s.Site.Accounts(server); accounts != nil && !yield(server, accounts.Of(name)) {
				return
			}
		}
	}
}

// Revoked is what [Server.Revoke] ended.
type Revoked struct {
	SignIns int
	Servers []string
	// Warnings name the tokens that are forgotten here, and that their providers did not revoke.
	Warnings []string
}

// Revoke ends a principal's sign-ins, and forgets their tokens for servers. It returns once that holds on every replica.
func (s *Server) Revoke(ctx context.Context, name string) (Revoked, error) {
	ctx = context.WithoutCancel(ctx) // half a revocation is no use
	var done Revoked
	i := s.current.Load()
	grants, err := s.endSignIns(ctx, i, name)
	if err != nil {
		return done, err
	}
	done.SignIns = len(grants)
	for server, account := range s.accountsOf(name) {
		had, err := account.Logout(ctx)
		if errors.Is(err, login.ErrNotRevoked) {
			done.Warnings = append(done.Warnings, fmt.Sprintf("server %q: %v", server, err))
		} else if err != nil {
			return done, err
		}
		if had {
			done.Servers = append(done.Servers, server)
		}
	}
	everywhere := time.Now().Add(login.Recheck)
	for _, in := range grants {
		if in.Grant.RefreshToken == "" {
			continue
		}
		if err := i.provider.Revoke(ctx, in.Grant); err != nil {
			done.Warnings = append(done.Warnings, fmt.Sprintf("auth.oidc: %v", err))
			break // the others would fail alike
		}
	}
	return done, core.Sleep(ctx, time.Until(everywhere))
}

// endSignIns returns those that it ended under the config in force, whose issuer may be nil.
func (s *Server) endSignIns(ctx context.Context, i *issuer, name string) ([]*signIn, error) {
	if !strings.HasPrefix(name, principal.UserPrefix) {
		return nil, nil
	}
	note := revocation{URL: s.Site.PublicURL(), At: time.Now()}
	if i != nil {
		note.Origin = i.origin
	}
	for _, whose := range []string{name, anyone} {
		if err := s.noteRevocation(ctx, whose, note); err != nil {
			return nil, err
		}
	}
	if i == nil { // another replica may have auth.oidc
		return nil, announceIn(ctx, s.Store)
	}
	ended, err := i.end(ctx, idOf(name), func(*signIn) bool { return true })
	if err == nil && len(ended) == 0 { // a try that failed may have got this far
		err = i.cache.announce(ctx)
	}
	return ended, err
}
