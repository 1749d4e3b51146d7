package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store"
)

// metadataLifetime is how long an identity provider's metadata is used.
const metadataLifetime = time.Hour

// ErrRefused says that an identity provider does not vouch for a person, as opposed to being unable to answer.
var ErrRefused = errors.New("the identity provider does not vouch for this person")

// IdentityProvider is an OpenID Connect provider, which tells the bridge who a person is.
type IdentityProvider struct {
	config config.OIDC
	known  atomic.Pointer[openID]
}

// openID is what discovery found.
type openID struct {
	provider
	oidc   *oidc.Provider
	readAt time.Time
}

// Person is whom an identity provider vouches for.
type Person struct {
	// Name is the value of the config's principalClaim.
	Name, Subject string
	Claims        map[string]any
	// Lifetime is how long the provider means its word to hold, or zero if it does not say.
	Lifetime time.Duration
	Grant    Grant

	hasIDToken, hasUserInfo, infoRefused bool
}

// Grant is what it takes to ask the provider about a person again.
type Grant struct {
	// RefreshToken is "" if the provider gave none.
	RefreshToken string `json:"refreshToken,omitempty"`
	Scope        string `json:"scope,omitempty"`
	// UserInfo says that the provider has given user info for this grant, so that claims would be missing without it.
	UserInfo bool `json:"userInfo,omitempty"`
}

// NewIdentityProvider makes no request.
func NewIdentityProvider(c config.OIDC) *IdentityProvider { return &IdentityProvider{config: c} }

func (i *IdentityProvider) discover(ctx context.Context) (*openID, error) {
	if known := i.known.Load(); known != nil && time.Since(known.readAt) < metadataLifetime {
		return known, nil
	}
	via, err := httpClient(ctx, config.Server{OAuth: i.oauth()})
	if err != nil {
		return nil, err
	}
	found := &openID{provider: provider{AuthServerMeta: new(oauthex.AuthServerMeta), http: via}, readAt: time.Now()}
	found.oidc, err = oidc.NewProvider(oidc.ClientContext(ctx, via), i.config.Issuer)
	if err == nil {
		err = found.oidc.Claims(found.AuthServerMeta)
	}
	if err != nil {
		return nil, fmt.Errorf("the metadata of the identity provider %s cannot be used: %.300w", i.config.Issuer, outbound.Cause(err))
	}
	issuer, err := url.Parse(i.config.Issuer)
	if err != nil {
		return nil, err
	}
	if err := found.checkMetadata(outbound.Origin(issuer), true); err != nil {
		return nil, err
	}
	i.known.Store(found)
	return found, nil
}

func (i *IdentityProvider) oauth() config.OAuth {
	return config.OAuth{Issuer: i.config.Issuer, ClientID: i.config.ClientID, ClientSecret: i.config.ClientSecret}
}

// Check reports a provider whose metadata cannot be used.
func (i *IdentityProvider) Check(ctx context.Context) error {
	_, err := i.discover(ctx)
	return err
}

// begin starts a sign-in, and returns the address to send the browser to. With offline it asks for a [Grant].
func (i *IdentityProvider) begin(ctx context.Context, redirect string, offline bool, registrations *store.Store) (flow, string, error) {
	p, err := i.discover(ctx)
	if err != nil {
		return flow{}, "", err
	}
	scopes := union(i.config.Scopes, []string{oidc.ScopeOpenID})
	if offline {
		scopes = p.withOfflineAccess(scopes)
	}
	c, err := p.client(ctx, i.oauth(), redirect, scopes, registrations)
	if err != nil {
		return flow{}, "", err
	}
	f, params := p.newFlow(c, redirect, scopes), url.Values{}
	if offline {
		params = p.offlineParams(scopes)
	}
	params.Set("nonce", f.State)
	return f, p.addressOf(f, params), nil
}

// finish returns who has come back from the provider.
func (i *IdentityProvider) finish(ctx context.Context, f flow, response url.Values) (Person, error) {
	p, err := i.discover(ctx)
	if err != nil {
		return Person{}, err
	}
	token, err := f.finish(ctx, p.http, response)
	if err != nil {
		return Person{}, err
	}
	id, err := p.verify(ctx, f.Client.ID, token)
	if err != nil {
		return Person{}, err
	}
	if id == nil || id.Nonce != f.State {
		return Person{}, errors.New("the identity provider gave no ID token for this sign-in")
	}
	person, err := p.describe(ctx, id, token, i.config.PrincipalClaim, false)
	person.Grant = Grant{token.RefreshToken, f.granted(token), person.hasUserInfo}
	return person, err
}

// Renew asks the provider about a person again. It fails with [ErrRefused] if their sign-in has
// ended there. After any other error too, the Person's Grant is the one to use next.
func (i *IdentityProvider) Renew(ctx context.Context, grant Grant) (person Person, err error) {
	defer func() { person.Grant = grant }()
	p, c, err := i.client(ctx)
	if err != nil {
		return person, err
	}
	c.Scope = grant.Scope
	token, err := c.refresh(ctx, p.http, grant.RefreshToken)
	if endsSignIn(err) {
		return person, fmt.Errorf("%w: it has ended their sign-in", ErrRefused)
	}
	if err != nil {
		return person, errors.New(outbound.TokenErrorText(err))
	}
	grant.RefreshToken = cmp.Or(token.RefreshToken, grant.RefreshToken)
	id, err := p.verify(ctx, c.ID, token)
	if err != nil {
		return person, err
	}
	person, err = p.describe(ctx, id, token, i.config.PrincipalClaim, grant.UserInfo)
	grant.UserInfo = grant.UserInfo || person.hasUserInfo
	return person, err
}

// Revoke ends a grant at the provider. Some providers then end the person's other grants to the bridge too.
func (i *IdentityProvider) Revoke(ctx context.Context, grant Grant) error {
	p, c, err := i.client(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRevoked, err)
	}
	return c.revokeBoth(ctx, p.http, "", grant.RefreshToken)
}

// client returns the client that the config names.
func (i *IdentityProvider) client(ctx context.Context) (*openID, client, error) {
	p, err := i.discover(ctx)
	if err != nil {
		return nil, client{}, err
	}
	c, err := p.fixedClient(i.oauth(), "")
	return p, c, err
}

// verify returns the ID token that came with an access token, or nil if none did.
func (p *openID) verify(ctx context.Context, clientID string, token *oauth2.Token) (*oidc.IDToken, error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return nil, nil
	}
	id, err := p.oidc.Verifier(&oidc.Config{ClientID: clientID}).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("the identity provider's ID token is not valid: %.300w", err)
	}
	return id, nil
}
