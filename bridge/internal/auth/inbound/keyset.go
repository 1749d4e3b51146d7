package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	fetchTimeout  = 10 * time.Second
	fetchInterval = 5 * time.Second // the least time between fetches, whatever callers send
	keysTTL       = 5 * time.Minute
	maxFetchBytes = 1 << 20
)

// keySet is the issuer's public keys. Forged tokens cannot make it fetch often, and it
// drops a withdrawn key even if no token names a new one.
type keySet struct {
	issuer  string
	address string // of the keys; "" if the issuer's metadata is to say
	now     func() time.Time
	log     *slog.Logger
	client  *http.Client
	life    context.Context
	stop    context.CancelFunc
	fetches sync.WaitGroup

	mu       sync.Mutex
	keys     []jose.JSONWebKey
	fetched  time.Time
	tried    time.Time
	failed   bool          // the last fetch did
	fetching chan struct{} // closed when the fetch in progress ends; nil for none
}

func newKeySet(c config.JWT, now func() time.Time, log *slog.Logger) *keySet {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	k := &keySet{issuer: c.Issuer, address: c.JWKSURL, now: now, log: log, client: &http.Client{Transport: transport}}
	k.life, k.stop = context.WithCancel(context.Background())
	return k
}

func (k *keySet) close() {
	k.mu.Lock()
	k.stop()
	k.mu.Unlock()
	k.fetches.Wait()
}

// verify returns the payload of a token that one of the keys signed.
func (k *keySet) verify(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	k.mu.Lock()
	// Old keys may have been withdrawn, so they count only once a fetch has failed.
	keys, stale, failed := k.keys, k.now().Sub(k.fetched) > keysTTL, k.failed
	if stale {
		k.refresh()
	}
	k.mu.Unlock()
	if !stale || failed {
		if payload, ok := signedBy(keys, signed); ok {
			return payload, nil
		}
	}

	k.mu.Lock()
	done := k.refresh()
	k.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, core.Ended(ctx)
		}
	}
	k.mu.Lock()
	keys = k.keys
	k.mu.Unlock()
	if payload, ok := signedBy(keys, signed); ok {
		return payload, nil
	}
	if len(keys) == 0 {
		unavailable := core.Errorf(core.ServerUnavailable, "the bridge cannot get the token issuer's keys; its log says why")
		unavailable.RetryAfter = fetchInterval
		return nil, unavailable
	}
	return nil, unauthenticated("none of the issuer's keys signed the bearer token")
}

func signedBy(keys []jose.JSONWebKey, signed *jose.JSONWebSignature) (payload []byte, ok bool) {
	id := signed.Signatures[0].Header.KeyID
	for i := range keys {
		if id == "" || id == keys[i].KeyID {
			if payload, err := signed.Verify(&keys[i]); err == nil {
				return payload, true
			}
		}
	}
	return nil, false
}

// refresh starts a fetch if one is due, and returns k.fetching. It needs k.mu.
func (k *keySet) refresh() <-chan struct{} {
	if k.fetching != nil || k.life.Err() != nil || k.now().Sub(k.tried) < fetchInterval {
		return k.fetching
	}
	k.fetching = make(chan struct{})
	k.fetches.Go(func() {
		keys, err := k.fetch()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tried = k.now()
		if err == nil {
			k.keys, k.fetched = keys, k.tried
		} else if !k.failed && k.life.Err() == nil {
			k.log.Warn("cannot get the JWT issuer's keys", "issuer", k.issuer, "error", err)
		}
		k.failed = err != nil
		close(k.fetching)
		k.fetching = nil
	})
	return k.fetching
}

func (k *keySet) fetch() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(k.life, fetchTimeout)
	defer cancel()
	address, err := k.discover(ctx)
	if err != nil {
		return nil, err
	}
	var set struct{ Keys []json.RawMessage }
	if err := k.get(ctx, address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s is not a JSON Web Key Set", address)
	}
	var keys []jose.JSONWebKey
	for _, text := range set.Keys {
		// RFC 7517, section 5: a key that is not understood is ignored.
		if key := (jose.JSONWebKey{}); key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		k.log.Warn("the JWT issuer publishes no public signing key", "issuer", k.issuer)
	}
	return keys, nil
}

// discover returns the address of the keys. MCP lets an authorization server offer either OIDC
// discovery or RFC 8414, which puts the well-known name before the issuer's path.
func (k *keySet) discover(ctx context.Context) (string, error) {
	if k.address != "" {
		return k.address, nil
	}
	u, err := url.Parse(strings.TrimSuffix(k.issuer, "/"))
	if err != nil {
		return "", err
	}
	origin, path := u.Scheme+"://"+u.Host, u.EscapedPath()
	var errs []error
	for _, address := range []string{origin + path + "/.well-known/openid-configuration", origin + "/.well-known/oauth-authorization-server" + path} {
		var metadata struct {
			Issuer string `json:"issuer"`
			Keys   string `json:"jwks_uri"`
		}
		switch err := k.get(ctx, address, &metadata); {
		case err != nil:
			errs = append(errs, err)
		case metadata.Issuer != k.issuer:
			return "", fmt.Errorf("the provider calls itself %q, which auth.jwt.issuer must match exactly", metadata.Issuer)
		case metadata.Keys == "":
			errs = append(errs, fmt.Errorf("%s has no jwks_uri; set auth.jwt.jwksUrl", address))
		default:
			return metadata.Keys, nil
		}
	}
	return "", errors.Join(errs...)
}

func (k *keySet) get(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d", address, resp.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxFetchBytes)).Decode(into); err != nil {
		return fmt.Errorf("%s did not answer with JSON of at most 1 MiB: %w", address, err)
	}
	return nil
}
