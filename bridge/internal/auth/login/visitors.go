package login

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/principal"
)

// Company is the bridge's own authorization server, which has the site find out who a visitor is.
type Company interface {
	// Provider returns that of auth.oidc, or nil.
	Provider() *IdentityProvider
	// CheckClaims fails with [ErrRefused] if a person may lack a claim that a rule denies by.
	CheckClaims(Person) error
	// SignedIn answers a browser that [Site.ToCompany] has sent away with a request.
	SignedIn(w http.ResponseWriter, r *http.Request, request json.RawMessage, person Person)
	// Denied answers such a browser if the person or the provider has said no. The reason is the provider's text.
	Denied(w http.ResponseWriter, r *http.Request, request json.RawMessage, reason string)
}

// identifierOf returns the provider at which a principal can show who they are, or nil, and the
// text that turns a [Person.Name] from there into a principal.
func (s *Site) identifierOf(name string) (_ *IdentityProvider, prefix string) {
	if strings.HasPrefix(name, principal.UserPrefix) {
		return s.Company.Provider(), principal.UserPrefix
	}
	for _, issuer := range principal.Issuers(s.Auth()) {
		if !strings.HasPrefix(name, issuer.Prefix) {
			continue
		}
		c := config.OIDC{Issuer: issuer.Issuer, ClientID: issuer.ClientID, ClientSecret: issuer.ClientSecret, PrincipalClaim: issuer.PrincipalClaim}
		if c.PrincipalClaim != "" && c.PrincipalClaim != "sub" {
			c.Scopes = []string{"email", "profile"}
		}
		return NewIdentityProvider(c), issuer.Prefix
	}
	return nil, ""
}

// ToCompany sends a browser to the provider of auth.oidc. When it comes back, [Company.SignedIn] gets the request.
func (s *Site) ToCompany(w http.ResponseWriter, r *http.Request, provider *IdentityProvider, request json.RawMessage) {
	f, address, err := provider.begin(r.Context(), s.callbackOf(""), true, nil)
	v := visit{Principal: principal.UserPrefix, Flow: &f, Identifying: true, Request: request}
	if err != nil {
		s.failed(w, v, err)
		return
	}
	s.send(w, r, v, address)
}

// identified takes a browser that comes back from an identity provider.
func (s *Site) identified(w http.ResponseWriter, r *http.Request, v visit, account *Account) {
	provider, prefix := s.identifierOf(v.Principal)
	if provider == nil || provider.config.Issuer != v.Flow.Client.Issuer {
		s.failed(w, v, errors.New("the bridge's identity provider has changed; begin again"))
		return
	}
	ctx := context.WithoutCancel(r.Context()) // a code is good only once
	person, err := provider.finish(ctx, *v.Flow, r.URL.Query())
	if err == nil && v.Request != nil {
		err = s.Company.CheckClaims(person)
	}
	answer, answered := errors.AsType[*responseError](err)
	switch {
	case v.Request != nil && answered && answer.code == "access_denied":
		s.Log.Warn("a sign-in was denied", "error", err)
		s.Company.Denied(w, r, v.Request, answer.description)
	case err != nil:
		s.failed(w, v, err)
	case v.Request != nil:
		s.Company.SignedIn(w, r, v.Request, person)
	case prefix+person.Name != v.Principal:
		account.log.Warn("a sign-in link was opened by someone else", "principal", v.Principal, "visitor", prefix+person.Name)
		show(w, http.StatusForbidden, someoneElse)
	default:
		s.toServer(w, r, v, account)
	}
}

func (s *Site) failed(w http.ResponseWriter, v visit, err error) {
	if v.Request != nil { // it is nobody's yet
		s.Log.Warn("a sign-in failed", "error", err)
	} else {
		s.Log.Warn("a sign-in failed", "server", v.Server, "principal", v.Principal, "error", err)
	}
	if errors.Is(err, ErrRefused) {
		ShowFailure(w, http.StatusForbidden, err)
		return
	}
	showOutcome(w, err)
}
