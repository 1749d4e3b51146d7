package sso

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
)

const (
	maxCachedTokens = 16_384
	// epochKey is the same at every public URL, since replicas differ in that during a rollout.
	epochKey = "revocation"
	// Together these are under [login.Recheck], so that a call does not wait for the store.
	pollInterval = time.Second
	pollTimeout  = 500 * time.Millisecond
)

// Token is what an access token proves. Many calls share it, and none may change it.
type Token struct {
	Principal string
	Claims    map[string]any
	// Route is the one HTTP path that it is for, or "" for the whole bridge.
	Route   string
	Expires time.Time

	// epoch is that of the cache before the token's record was read.
	epoch uint64
}

// IsToken reports whether a bearer token has the form of the bridge's own.
func IsToken(raw string) bool { return strings.HasPrefix(raw, accessPrefix) }

var errInvalid = core.Errorf(core.Unauthenticated, "the bearer token has expired or was revoked")

// Verify returns what an access token proves. Only its first call reads the store, and its first after a revocation.
func (s *Server) Verify(ctx context.Context, raw string) (*Token, error) {
	i := s.current.Load()
	if i == nil {
		return nil, errInvalid
	}
	now := time.Since(i.cache.began)
	epoch := i.cache.epochAt(now)
	if t, ok := i.cache.tokens.Peek(raw); ok && t.epoch == epoch && now < t.Expires.Sub(i.cache.began) {
		return t, nil
	}
	t, err := i.lookUp(ctx, raw)
	if err != nil {
		return nil, err
	}
	t.epoch = epoch
	i.cache.tokens.Add(strings.Clone(raw), t)
	return t, nil
}

func (i *issuer) lookUp(ctx context.Context, raw string) (*Token, error) {
	p, _, err := i.read(ctx, idIn(raw, accessPrefix))
	if err != nil {
		i.outageLog.Warn("the sign-ins cannot be read", "error", err)
		unavailable := core.Errorf(core.ServerUnavailable, "the bridge cannot read its sign-ins; its log says why")
		unavailable.RetryAfter = pollInterval
		return nil, unavailable
	}
	shown, now := hash(raw), time.Now()
	for _, s := range p.SignIns {
		for _, t := range s.Access {
			if t.Hash != shown || !now.Before(t.Expires) {
				continue
			}
			claims, _ := login.ReadClaims(bytes.NewReader(p.Claims)) // they were written from a map
			return &Token{Principal: p.Principal, Claims: claims, Route: t.Route, Expires: now.Add(t.Expires.Sub(now))}, nil
		}
	}
	return nil, errInvalid
}

// tokenCache keeps good tokens until any replica ends a sign-in. That replica then changes one record, which all watch.
type tokenCache struct {
	tokens *lru.Cache[string, *Token]
	store  *store.Store
	// began is what times are counted from, so that a call reads only the monotonic clock.
	began time.Time
	// epoch counts the changes of the record that have been seen.
	epoch atomic.Uint64
	// polledAt is when the last look at the record began.
	polledAt atomic.Int64

	polling sync.Mutex
	seen    string

	stop   context.CancelFunc
	poller sync.WaitGroup
}

func newTokenCache(from *store.Store) *tokenCache {
	c := &tokenCache{store: from, began: time.Now()}
	c.tokens, _ = lru.New[string, *Token](maxCachedTokens) // fails only for a size below one
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.poller.Go(func() {
		for c.poll(0); core.Sleep(ctx, pollInterval) == nil; {
			c.poll(0)
		}
	})
	return c
}

func (c *tokenCache) close() {
	c.stop()
	c.poller.Wait()
}

// epochAt returns an epoch that follows each revocation made [login.Recheck] before now, even if the poller is late.
func (c *tokenCache) epochAt(now time.Duration) uint64 {
	if now-time.Duration(c.polledAt.Load()) >= login.Recheck {
		c.poll(login.Recheck)
	}
	return c.epoch.Load()
}

// poll looks at the record, unless that was done within maxAge. While the store is down, cached tokens last until they expire.
func (c *tokenCache) poll(maxAge time.Duration) {
	c.polling.Lock()
	defer c.polling.Unlock()
	now := time.Since(c.began)
	if now-time.Duration(c.polledAt.Load()) < maxAge {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), pollTimeout)
	defer cancel()
	record, err := c.store.Get(ctx, epochKey)
	if (err == nil || errors.Is(err, store.ErrUnreadable)) && string(record.Value) != c.seen {
		c.seen = string(record.Value)
		c.epoch.Add(1)
	}
	c.polledAt.Store(int64(now))
}

// announce has every replica read its tokens again: this one at once, and the others within [login.Recheck].
func (c *tokenCache) announce(ctx context.Context) error {
	c.epoch.Add(1)
	return announceIn(ctx, c.store)
}

// announceIn is the part of [tokenCache.announce] that reaches the other replicas.
func announceIn(ctx context.Context, shared *store.Store) error {
	_, err := shared.Put(ctx, epochKey, []byte(rand.Text()), login.RecordLifetime)
	return err
}
