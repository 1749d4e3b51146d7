package sso

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	providerTimeout = 20 * time.Second
	// renewalLease runs out only if the store fails. Nobody waits for a process that has died.
	renewalLease = providerTimeout + 10*time.Second
	renewalPoll  = 25 * time.Millisecond
)

var (
	errSignedOut = refuse("invalid_grant", "this sign-in has ended; sign in again")
	errLeased    = errors.New("another request is renewing this sign-in")
)

// lease is the right to use the provider's refresh token.
type lease struct {
	// By is the process, as [store.Store.Owner] names it.
	By    string    `json:"by"`
	Until time.Time `json:"until"`
	// Seed and the old refresh token together give the new secrets.
	Seed string `json:"seed"`
}

// renewal is one request with a refresh token.
type renewal struct {
	*issuer
	id, family, client string
	token, resource    string
	// seed is that of the lease which it holds, or which it has waited for.
	seed string
}

func (r *renewal) owns(s *signIn) bool { return s.Family == hash(r.family) && s.Client == r.client }

// next returns the tokens that the lease leads to.
func (r *renewal) next() tokens {
	secret := func(prefix string) string {
		mac := hmac.New(sha256.New, []byte(r.seed))
		mac.Write([]byte(prefix + r.token))
		return base32.StdEncoding.EncodeToString(mac.Sum(nil))[:secretLength]
	}
	return newTokens(r.id, r.family, secret(accessPrefix), secret(refreshPrefix))
}

// renew asks the provider about the person again, and only then replaces their tokens. If the provider
// cannot answer, the client's refresh token stays good.
//
// A client whose calls run side by side renews for each of them. So requests that come while the
// provider is being asked, on any replica, get that one renewal's tokens. Any later one is a second use.
func (i *issuer) renew(ctx context.Context, form url.Values, client string) (tokens, error) {
	r := &renewal{issuer: i, client: client, token: form.Get("refresh_token"), resource: form.Get("resource")}
	if r.id = idIn(r.token, refreshPrefix); r.id == "" {
		return tokens{}, errSignedOut
	}
	r.family = r.token[prefixLength+idLength:][:secretLength]
	for {
		p, route, err := r.takeLease(ctx)
		switch {
		case err == nil:
			return r.askProvider(ctx, p, route)
		case errors.Is(err, errSpent) && r.seed != "" && p.find(r.owns).Refresh == hash(r.next().Refresh):
			return p.find(r.owns).describe(r.next()), nil
		case !errors.Is(err, errLeased) || core.Sleep(ctx, renewalPoll) != nil:
			return tokens{}, i.endIfSpent(ctx, err, r.id, r.owns)
		}
	}
}

// takeLease checks the request. It returns the person as they were read, also with [errSpent].
func (r *renewal) takeLease(ctx context.Context) (read *person, route string, err error) {
	me, err := r.Store.Owner(ctx)
	if err != nil {
		return nil, "", err
	}
	err = r.update(ctx, r.id, func(p *person) (err error) {
		read = p
		s := p.find(r.owns)
		switch {
		case s == nil:
			return errSignedOut
		case s.Refresh != hash(r.token):
			return errSpent
		case r.holds(ctx, s.Lease):
			r.seed = s.Lease.Seed
			return errLeased
		}
		r.seed = rand.Text()
		s.Lease = lease{By: me, Until: time.Now().Add(renewalLease), Seed: r.seed}
		route, err = r.narrow(s, r.resource)
		return err
	})
	return read, route, err
}

func (r *renewal) holds(ctx context.Context, l lease) bool {
	if !time.Now().Before(l.Until) {
		return false
	}
	gone, err := r.Store.Gone(ctx, l.By)
	return err != nil || !gone
}

func (r *renewal) askProvider(ctx context.Context, before *person, route string) (issued tokens, err error) {
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), providerTimeout)
	defer cancel()
	who, failure := r.provider.Renew(asking, before.find(r.owns).Grant)
	failure = cmp.Or(failure, r.CheckClaims(who), who.CheckKept(before.Claims))
	if failure == nil && (principalOf(who) != before.Principal || who.Subject != before.Subject) {
		failure = fmt.Errorf("%w: it now names %.100q", login.ErrRefused, who.Name)
	}
	if errors.Is(failure, login.ErrRefused) {
		r.Log.Info("a sign-in has ended", "principal", before.Principal, "cause", failure)
		_, err := r.end(ctx, r.id, r.owns)
		return tokens{}, cmp.Or(err, errSignedOut)
	}
	failure = cmp.Or(failure, r.roster().Add(ctx, before.Principal))
	failure = cmp.Or(failure, ctx.Err()) // a client that has left would never get its new token
	err = r.update(ctx, r.id, func(p *person) error {
		s := p.find(r.owns)
		if s == nil || s.Refresh != hash(r.token) {
			return errSignedOut
		}
		s.Grant, s.Lease = who.Grant, lease{}
		if failure == nil {
			p.vouch(s, who)
			issued = s.issue(r.next(), route)
		}
		return nil
	})
	return issued, cmp.Or(err, failure)
}
