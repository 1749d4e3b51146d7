package sso

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
)

const (
	personVersion = 1
	maxSignIns    = 32
	codeLifetime  = 2 * time.Minute
	// maxTokenLifetime is how long a person keeps their access after the provider last vouched for them.
	maxTokenLifetime = 10 * time.Minute
	// idleLifetime is how long a sign-in lasts without a renewal.
	idleLifetime = 30 * 24 * time.Hour
)

// A token is its prefix, its person's id and a secret. In a refresh token, its sign-in's family comes before the secret.
const (
	codePrefix    = "mcpg_ac_"
	accessPrefix  = "mcpg_at_"
	refreshPrefix = "mcpg_rt_"

	prefixLength = len(accessPrefix)
	idLength     = 32
	// secretLength is that of [rand.Text].
	secretLength = 26
)

// person is what is stored of one principal. It outlasts their sign-ins, so that a name which passes to someone else is noticed.
type person struct {
	Version   int    `json:"version"`
	Principal string `json:"principal"`
	Origin    origin `json:"origin"`
	Subject   string `json:"subject"`
	// Claims are the provider's latest word.
	Claims json.RawMessage `json:"claims"`
	// SignIns are in the order of their making.
	SignIns []*signIn `json:"signIns,omitempty"`
}

// origin is the part of the config that a sign-in does not outlast a change of.
type origin struct {
	Issuer         string `json:"issuer"`
	ClientID       string `json:"clientId"`
	PrincipalClaim string `json:"principalClaim,omitempty"`
}

// signIn is one client's access as one person. Of the secrets that the client holds, it has hashes.
type signIn struct {
	Client   string `json:"client"`
	Name     string `json:"name"`
	Redirect string `json:"redirect"`
	Route    string `json:"route,omitempty"`

	Began time.Time `json:"began"`
	// Vouched is when the provider last did, and Lifetime is how long an access token lasts from then.
	Vouched  time.Time     `json:"vouched"`
	Lifetime time.Duration `json:"lifetime"`
	Expires  time.Time     `json:"expires"`
	Grant    login.Grant   `json:"grant"`

	Code      string `json:"code"`
	Challenge string `json:"challenge"`
	// Family is the part that all its refresh tokens share, by which a spent one is known. It is "" until the code is redeemed.
	Family  string `json:"family,omitempty"`
	Refresh string `json:"refresh,omitempty"`
	// Access has the newest access token, and the one before for calls that are on their way.
	Access []accessToken `json:"access,omitempty"`
	Lease  lease         `json:"lease,omitzero"`
}

type accessToken struct {
	Hash    string    `json:"hash"`
	Route   string    `json:"route,omitempty"`
	Expires time.Time `json:"expires"`
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func principalOf(who login.Person) string { return principal.UserPrefix + who.Name }

func idOf(principal string) string {
	sum := sha256.Sum256([]byte(principal))
	return hex.EncodeToString(sum[:idLength/2])
}

// idIn returns the id of the person whom a token of some kind is for, or "".
func idIn(token, prefix string) string {
	if len(token) < prefixLength+idLength+secretLength || token[:prefixLength] != prefix {
		return ""
	}
	return token[prefixLength:][:idLength]
}

func (i *issuer) key(id string) string { return fmt.Sprintf("person %q %s", i.url, id) }

// read returns a person with only the sign-ins that still hold. Its Principal is "" if there is none.
func (i *issuer) read(ctx context.Context, id string) (*person, store.Record, error) {
	p := &person{Version: personVersion}
	stored, err := login.ReadRecord(ctx, i.Store, i.key(id), p)
	if err == nil && p.Version != personVersion {
		err = login.ErrLaterRelease
	}
	now := time.Now()
	p.SignIns = slices.DeleteFunc(p.SignIns, func(s *signIn) bool { return p.Origin != i.origin || !now.Before(s.Expires) })
	if err == nil && len(p.SignIns) > 0 {
		err = i.dropRevoked(ctx, p)
	}
	return p, stored, err
}

// errUnchanged ends an update that has nothing to store.
var errUnchanged = errors.New("nothing has changed")

// update stores a change unless that fails, and tries again if another writer came first.
func (i *issuer) update(ctx context.Context, id string, change func(*person) error) error {
	ctx = context.WithoutCancel(ctx) // what has been spent must be stored
	for {
		p, stored, err := i.read(ctx, id)
		if err == nil {
			err = change(p)
		}
		if err == nil {
			_, err = i.Store.Swap(ctx, i.key(id), stored, encode(p), login.RecordLifetime)
		}
		if errors.Is(err, errUnchanged) {
			return nil
		}
		if !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

// end removes the sign-ins that match, and returns them.
func (i *issuer) end(ctx context.Context, id string, matches func(*signIn) bool) (ended []*signIn, err error) {
	err = i.update(ctx, id, func(p *person) error {
		ended = slices.DeleteFunc(slices.Clone(p.SignIns), func(s *signIn) bool { return !matches(s) })
		p.SignIns = slices.DeleteFunc(p.SignIns, matches)
		if len(ended) == 0 {
			return errUnchanged
		}
		return nil
	})
	if err == nil && len(ended) > 0 {
		err = i.cache.announce(context.WithoutCancel(ctx))
	}
	return ended, err
}

func (p *person) find(matches func(*signIn) bool) *signIn {
	if at := slices.IndexFunc(p.SignIns, matches); at >= 0 {
		return p.SignIns[at]
	}
	return nil
}

// vouch notes what the provider has just said.
func (p *person) vouch(s *signIn, who login.Person) {
	p.Claims = encode(who.Claims)
	s.Vouched, s.Lifetime = time.Now(), maxTokenLifetime
	if who.Lifetime > 0 {
		s.Lifetime = min(who.Lifetime, maxTokenLifetime)
	}
}

// addSignIn stores a sign-in, and returns the code for its client to redeem.
func (i *issuer) addSignIn(ctx context.Context, req request, who login.Person) (string, error) {
	name := principalOf(who)
	id := idOf(name)
	last, _, err := i.read(ctx, id)
	if err != nil {
		return "", err
	}
	if last.Principal != "" && (last.Subject != who.Subject || last.Origin.Issuer != i.origin.Issuer) {
		i.Log.Warn("this principal may now be someone else, so its sign-ins and stored tokens are revoked", "principal", name)
		if _, err := i.Revoke(ctx, name); err != nil {
			return "", err
		}
	}
	if err := i.roster().Add(ctx, name); err != nil {
		return "", err
	}
	code := codePrefix + id + rand.Text()
	return code, i.update(ctx, id, func(p *person) error {
		if len(p.SignIns) >= maxSignIns {
			idlest := slices.MinFunc(p.SignIns, func(a, b *signIn) int { return a.Vouched.Compare(b.Vouched) })
			p.SignIns = slices.DeleteFunc(p.SignIns, func(s *signIn) bool { return s == idlest })
		}
		s := &signIn{
			Client: req.Client, Name: req.Name, Redirect: req.Redirect, Route: req.Route,
			Began: time.Now(), Expires: time.Now().Add(codeLifetime), Grant: who.Grant,
			Code: hash(code), Challenge: req.Challenge,
		}
		p.Principal, p.Origin, p.Subject = name, i.origin, who.Subject
		p.SignIns = append(p.SignIns, s)
		p.vouch(s, who)
		return nil
	})
}
