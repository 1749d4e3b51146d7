package login

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
)

// maxClaimsBytes bounds an ID token's claims, and a provider's user info.
const maxClaimsBytes = 64 << 10

// ReadClaims reads a JSON object, and keeps the digits of its numbers for the rules to compare.
func ReadClaims(r io.Reader) (claims map[string]any, err error) {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	err = decoder.Decode(&claims)
	return claims, err
}

// describe reads a person's claims. Many providers keep groups and email addresses out of the ID token,
// so the user info adds to it. A renewal may have no ID token at all.
func (p *openID) describe(ctx context.Context, id *oidc.IDToken, token *oauth2.Token, principalClaim string, needsInfo bool) (Person, error) {
	info, err := p.userInfo(ctx, token, needsInfo)
	if err != nil {
		return Person{}, fmt.Errorf("the identity provider's user info cannot be read: %w", err)
	}
	person := Person{Claims: map[string]any{}, hasIDToken: id != nil, hasUserInfo: info != nil}
	person.infoRefused = info == nil && p.oidc.UserInfoEndpoint() != ""
	maps.Copy(person.Claims, info)
	if id != nil {
		if err := addIDToken(person.Claims, id); err != nil {
			return Person{}, fmt.Errorf("%w: %w", ErrRefused, err)
		}
		person.Lifetime = id.Expiry.Sub(id.IssuedAt)
	}
	person.Claims["iss"] = p.Issuer
	person.Subject, _ = person.Claims["sub"].(string)
	if person.Name, err = principal.Name(person.Claims, principalClaim); err != nil {
		return Person{}, fmt.Errorf("%w: its answer %w", ErrRefused, err)
	}
	if !principal.HasVerifiedEmail(person.Claims) {
		delete(person.Claims, "email") // so that no rule matches it
	}
	return person, nil
}

// addIDToken lays an ID token's claims over the user info.
func addIDToken(info map[string]any, id *oidc.IDToken) error {
	var raw json.RawMessage
	if err := id.Claims(&raw); err != nil {
		return err
	}
	claims, err := ReadClaims(io.LimitReader(bytes.NewReader(raw), maxClaimsBytes))
	if err != nil {
		return fmt.Errorf("its ID token's claims are no JSON object of at most %d bytes", maxClaimsBytes)
	}
	if subject, _ := info["sub"].(string); len(info) > 0 && subject != id.Subject {
		return fmt.Errorf("its user info is about %.100q, and its ID token about %.100q", subject, id.Subject)
	}
	if email, ok := claims["email"].(string); ok && info["email"] != email {
		delete(info, "email_verified") // which is about another address
	}
	maps.Copy(info, claims)
	return nil
}

// userInfo returns nil if the provider has none for this token, as when that is for another API, unless it is needed.
// The library's own call does not tell that from an outage, after which claims would be missing.
func (p *openID) userInfo(ctx context.Context, token *oauth2.Token, needed bool) (map[string]any, error) {
	address := p.oidc.UserInfoEndpoint()
	if address == "" {
		return nil, nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, outbound.Cause(err)
	}
	token.SetAuthHeader(req)
	resp, err := p.http.Do(req)
	if err != nil {
		return nil, outbound.Cause(err)
	}
	defer resp.Body.Close()
	// A 403 with no challenge is not about the token (RFC 6750, 3). A firewall may have sent it.
	challenged := resp.StatusCode == http.StatusForbidden && resp.Header.Get("WWW-Authenticate") != ""
	switch {
	case !needed && (resp.StatusCode == http.StatusUnauthorized || challenged):
		return nil, nil
	case resp.StatusCode == http.StatusOK:
		info, err := ReadClaims(io.LimitReader(resp.Body, maxClaimsBytes))
		if err != nil {
			return nil, fmt.Errorf("it is no JSON object of at most %d bytes", maxClaimsBytes)
		}
		return info, nil
	}
	return nil, fmt.Errorf("it answered HTTP %d", resp.StatusCode)
}

// CheckGroups fails with [ErrRefused] if the claims only point to the person's groups, as Entra's do
// for over 200. A rule that denies one of those groups would not hold.
func (p Person) CheckGroups() error {
	pointers, _ := p.Claims["_claim_names"].(map[string]any)
	if pointers["groups"] != nil && p.Claims["groups"] == nil {
		return fmt.Errorf("%w: they have too many groups for its ID token; have it send only those that are assigned to the bridge", ErrRefused)
	}
	return nil
}

// CheckDenials fails with [ErrRefused] if the provider has refused its user info, and the person lacks a
// claim that a rule denies by. The claim may have been there.
func (p Person) CheckDenials(rules []config.Rule) error {
	for _, rule := range rules {
		if !p.infoRefused || !rule.Deny || len(rule.Principals) > 0 && !slices.ContainsFunc(rule.Principals, mayNamePeople) {
			continue
		}
		for name := range rule.Claims {
			if !p.hasClaim(name) {
				return fmt.Errorf("%w: it refuses its user info, and its ID token lacks the claim %.100q, which a rule denies by", ErrRefused, name)
			}
		}
	}
	return nil
}

// hasClaim also takes the claim that a name with dots reaches into, whatever that holds: an ID token's
// claim replaces the user info's whole.
func (p Person) hasClaim(name string) bool {
	for own, value := range p.Claims {
		if value != nil && strings.HasPrefix(name+".", own+".") {
			return true
		}
	}
	return false
}

func mayNamePeople(pattern string) bool {
	start, _, _ := strings.Cut(strings.ToLower(pattern), "*")
	return strings.HasPrefix(start, principal.UserPrefix) || strings.HasPrefix(principal.UserPrefix, start)
}

// tokenClaims describe an ID token or the act of signing in, and not the person.
var tokenClaims = []string{
	"acr", "amr", "at_hash", "aud", "auth_time", "azp", "c_hash", "exp", "iat", "jti", "nbf", "nonce", "rt_hash", "s_hash", "sid",
}

// CheckKept fails with [ErrRefused] if a renewal had no ID token, and so lacks one of the earlier claims.
// A rule that denies by that claim would not hold, and its old value may no longer be true.
func (p Person) CheckKept(earlier json.RawMessage) error {
	if p.hasIDToken {
		return nil
	}
	claims, _ := ReadClaims(bytes.NewReader(earlier)) // they were written from a map
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if _, kept := p.Claims[name]; !kept && !slices.Contains(tokenClaims, name) {
			return fmt.Errorf("%w: its renewal has no ID token, and its user info lacks the claim %.100q", ErrRefused, name)
		}
	}
	return nil
}
