package edge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

const (
	maxTokenBytes = 16 << 10
	// Checking a signature costs several calls' worth of time, so a good token is remembered.
	maxRemembered = 4096
	rememberFor   = time.Minute
)

// algorithms leaves out "none" and HMAC, with which a public key would do as a secret.
var algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
	oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// issuer checks the tokens of one JWT issuer.
type issuer struct {
	config   config.JWT
	keys     *keySet
	verifier *oidc.IDTokenVerifier
	verified *lru.Cache[[sha256.Size]byte, verified]
	now      func() time.Time
}

type verified struct {
	identity
	until time.Time
}

func newIssuer(c config.JWT, log *slog.Logger) (*issuer, error) {
	switch {
	case c.Issuer == "":
		return nil, errors.New("auth.jwt.issuer is missing")
	case c.Audience == "":
		return nil, errors.New("auth.jwt.audience is missing; without it a token meant for any other service would do")
	case c.JWKSURL == "" && !isWebURL(c.Issuer):
		return nil, errors.New("auth.jwt.issuer is not an http or https URL, so auth.jwt.jwksUrl must say where its keys are")
	case c.JWKSURL != "" && !isWebURL(c.JWKSURL):
		return nil, errors.New("auth.jwt.jwksUrl is not an http or https URL")
	}
	cache, err := lru.New[[sha256.Size]byte, verified](maxRemembered)
	if err != nil {
		return nil, err
	}
	i := &issuer{config: c, verified: cache, now: time.Now}
	now := func() time.Time { return i.now() }
	i.keys = newKeySet(c, now, log)
	i.verifier = oidc.NewVerifier(c.Issuer, i.keys, &oidc.Config{ClientID: c.Audience, SupportedSigningAlgs: algorithms, Now: now})
	return i, nil
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (i *issuer) verify(ctx context.Context, raw string) (identity, error) {
	if len(raw) > maxTokenBytes {
		return identity{}, unauthenticated("the bearer token is longer than %d bytes", maxTokenBytes)
	}
	hash := sha256.Sum256([]byte(raw))
	if known, ok := i.verified.Get(hash); ok && i.now().Before(known.until) {
		return known.identity, nil
	}
	var unchecked error
	token, err := i.verifier.Verify(context.WithValue(ctx, uncheckedKey{}, &unchecked), raw)
	switch {
	case unchecked != nil:
		return identity{}, unchecked
	case err != nil:
		return identity{}, unauthenticated("the bearer token is not valid: %.300s", strings.TrimPrefix(err.Error(), "oidc: "))
	case token.Subject == "":
		return identity{}, unauthenticated("the bearer token has no sub claim")
	}
	who := identity{principal: "jwt:" + token.Subject}
	if who.claims, err = claimsOf(token); err != nil {
		return identity{}, unauthenticated("the bearer token's claims are not a JSON object")
	}
	until := i.now().Add(rememberFor)
	if token.Expiry.Before(until) {
		until = token.Expiry
	}
	i.verified.Add(hash, verified{who, until})
	return who, nil
}

// uncheckedKey holds an *error in which the key set says that it could not check a
// token at all, which is no fault of the token's. The verifier keeps only an error's text.
type uncheckedKey struct{}

func reportUnchecked(ctx context.Context, err *waist.Error) error {
	if slot, ok := ctx.Value(uncheckedKey{}).(*error); ok {
		*slot = err
	}
	return err
}

// claimsOf keeps every digit of a number, since a rule may compare it.
func claimsOf(token *oidc.IDToken) (claims map[string]any, err error) {
	var text json.RawMessage
	if err := token.Claims(&text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&claims)
	return claims, err
}
