package inbound

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

const (
	maxTokenBytes = 16 << 10
	// Checking a signature costs several calls' worth of time, so a good token is cached.
	maxCachedTokens = 4096
	tokenCacheTTL   = time.Minute
	// maxSkew is how far the issuer's clock may be ahead. It does not put off an expiry.
	maxSkew = 5 * time.Minute
)

// algorithms leaves out "none" and HMAC, with which a public key would do as a secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// issuer checks the tokens of one JWT issuer, but for their audience.
type issuer struct {
	keys     *keySet
	verified *lru.Cache[[sha256.Size]byte, verified]
	now      func() time.Time
}

type verified struct {
	identity
	audience jwt.Audience
	until    time.Time
}

func newIssuer(c config.JWT, log *slog.Logger) *issuer {
	i := &issuer{now: time.Now}
	i.verified, _ = lru.New[[sha256.Size]byte, verified](maxCachedTokens) // fails only for a size below one
	i.keys = newKeySet(c, func() time.Time { return i.now() }, log)
	return i
}

// identifyJWT identifies the sender of a token that was issued for this bridge: for the configured
// audience, or for a resource that the metadata names, which is what MCP clients ask for
// (RFC 8707). The Host header has no say in that.
func (s *settings) identifyJWT(a incoming, raw string) (identity, error) {
	token, err := s.issuer.verify(a.ctx, raw)
	if err != nil {
		return identity{}, err
	}
	isFor := func(resource string) bool {
		return slices.ContainsFunc(token.audience, func(audience string) bool { return normalizeURL(audience) == normalizeURL(resource) })
	}
	switch public := s.site.publicURL; {
	case isFor(s.jwt.Audience):
	case public != "" && (isFor(public) || isFor(public+"/")): // as a URL parser spells an origin
	case public != "" && a.http != nil && hasPathPrefix(a.http.URL.Path, "/mcp") && isFor(public+a.http.URL.EscapedPath()):
	default:
		return identity{}, unauthenticated("the bearer token is for the audience %.100q, not %q", token.audience[:min(len(token.audience), 3)], s.jwt.Audience)
	}
	token.jwt = raw
	return token.identity, nil
}

func (i *issuer) verify(ctx context.Context, raw string) (verified, error) {
	if len(raw) > maxTokenBytes {
		return verified{}, unauthenticated("the bearer token is longer than %d bytes", maxTokenBytes)
	}
	hash := sha256.Sum256([]byte(raw))
	if known, ok := i.verified.Get(hash); ok && i.now().Before(known.until) {
		return known, nil
	}
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil {
		return verified{}, unauthenticated("the bearer token is not a JWT with an RSA, ECDSA or Ed25519 signature")
	}
	payload, err := i.keys.verify(ctx, signed)
	if err != nil {
		return verified{}, err
	}
	token, err := i.read(payload)
	if err == nil {
		i.verified.Add(hash, token)
	}
	return token, err
}

// read checks the claims of a token that the issuer signed.
func (i *issuer) read(payload []byte) (verified, error) {
	var standard jwt.Claims
	var all map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber() // a rule may compare a number, digit for digit
	switch now := i.now(); {
	case josejson.Unmarshal(payload, &standard) != nil, decoder.Decode(&all) != nil:
		return verified{}, unauthenticated("the bearer token's claims are malformed")
	case standard.Issuer != i.keys.issuer:
		return verified{}, unauthenticated("the bearer token is from the issuer %.100q, not %q", standard.Issuer, i.keys.issuer)
	case standard.Subject == "":
		return verified{}, unauthenticated("the bearer token has no sub claim")
	case standard.Expiry == nil:
		return verified{}, unauthenticated("the bearer token has no exp claim")
	case !now.Before(standard.Expiry.Time()):
		return verified{}, unauthenticated("the bearer token has expired")
	case standard.ValidateWithLeeway(jwt.Expected{Time: now}, maxSkew) != nil:
		return verified{}, unauthenticated("the bearer token is not valid yet")
	default:
		return verified{
			identity: identity{principal: "jwt:" + standard.Subject, claims: all, byToken: true},
			audience: standard.Audience, until: now.Add(min(tokenCacheTTL, standard.Expiry.Time().Sub(now))),
		}, nil
	}
}
