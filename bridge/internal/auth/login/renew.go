package login

import (
	"cmp"
	"context"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	// renewalLease is longer than a request to the token endpoint may take. It runs out only after a crash.
	renewalLease = 45 * time.Second
	renewalPoll  = 50 * time.Millisecond
	// renewalPause spares a provider that is down, or whose new tokens the server refuses too.
	renewalPause = 2 * time.Second
)

// renewal is one try to replace a token, which all calls share and none can cancel.
type renewal struct {
	refused bool
	done    chan struct{}
	ended   time.Time // under the account's lock
	err     error
}

func (r *renewal) wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return core.Ended(ctx)
	}
}

// renew replaces the token in a header, which has grown old or was refused.
func (a *Account) renew(header string, refused bool) *renewal {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r := a.renewal; r != nil && (r.ended.IsZero() || time.Since(r.ended) < renewalPause && (r.err != nil || r.refused && refused)) {
		return r
	}
	r := &renewal{refused: refused, done: make(chan struct{})}
	a.renewal = r
	a.renewing.RLock()
	go func() {
		defer close(r.done)
		defer a.renewing.RUnlock()
		ctx, cancel := context.WithTimeout(context.Background(), 2*renewalLease)
		defer cancel()
		err := a.refresh(ctx, header)
		if err != nil {
			a.log.Warn("a token was not renewed", "principal", a.principal, "error", err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		r.err, r.ended = err, time.Now()
	}()
	return r
}

// lease takes the right to use the refresh token. It returns nil once another process has replaced the token.
func (a *Account) lease(ctx context.Context, header string) (*record, error) {
	for {
		var mine *record
		var busy bool
		err := a.update(ctx, func(r *record) bool {
			due := "Bearer "+r.AccessToken == header && r.RefreshToken != ""
			if mine, busy = nil, due && time.Now().Before(r.RenewingUntil); due && !busy {
				mine, r.RenewingUntil = r, time.Now().Add(renewalLease)
			}
			return mine != nil
		})
		if err != nil || !busy {
			return mine, err
		}
		if core.Sleep(ctx, renewalPoll) != nil {
			return nil, core.Errorf(core.ServerUnavailable, "another process is still renewing the token")
		}
	}
}

func (a *Account) refresh(ctx context.Context, header string) error {
	via, err := httpClient(ctx, a.server)
	if err != nil {
		return core.Errorf(core.ServerUnavailable, "%v", err)
	}
	leased, err := a.lease(ctx, header)
	if err != nil || leased == nil {
		return err
	}
	c := leased.Client
	configured := a.server.OAuth.ClientID == c.ID
	if configured {
		c.Secret = cmp.Or(a.server.OAuth.ClientSecret, c.Secret) // it may have been rotated
	}
	token, failure := c.refresh(ctx, via, leased.RefreshToken)
	// A wrong secret in the config must not end every user's sign-in.
	ended := outbound.IsFinal(failure) && (!configured || !refusesClient(failure))
	var signedOut bool
	settle := func(r *record) bool {
		if signedOut = r.AccessToken == ""; r.Grant != leased.Grant || r.RefreshToken != leased.RefreshToken { // signed out, or in again
			return false
		}
		if r.RenewingUntil = (time.Time{}); failure == nil {
			r.take(token)
		} else if ended {
			r.RefreshToken = "" // the access token may have some time left
		}
		return true
	}
	// The old refresh token may be spent, so an outage of the store must not lose the new one.
	for err = a.update(ctx, settle); err != nil && failure == nil && core.Sleep(ctx, time.Second) == nil; {
		err = a.update(ctx, settle)
	}
	switch {
	case failure == nil && signedOut && c.RevokeURL != "": // the logout knew only the old tokens
		if err := c.revokeBoth(ctx, via, token.AccessToken, token.RefreshToken); err != nil {
			a.log.Warn("signed out", "principal", a.principal, "error", err)
		}
	case failure == nil:
	case ended:
		a.log.Info("a sign-in has ended", "principal", a.principal, "cause", outbound.TokenErrorText(failure))
	default:
		return core.Errorf(core.ServerUnavailable, "cannot renew the OAuth token: %s", outbound.TokenErrorText(failure))
	}
	return err
}
