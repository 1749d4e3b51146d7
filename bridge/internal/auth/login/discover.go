// Package login signs people in to servers with OAuth's authorization code grant, and stores
// and renews their tokens. It follows the specification's page "Authorization".
package login

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
)

// provider is a server's authorization server, and what to ask it for.
type provider struct {
	*oauthex.AuthServerMeta
	http     *http.Client
	resource string
	scopes   []string
}

// bearerParams returns the parameters of the Bearer challenge in a WWW-Authenticate value.
func bearerParams(header ...string) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(header) // a malformed one says nothing
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

// MissingScopes returns the scopes that a challenge says a token lacks.
func MissingScopes(challenge string) []string {
	if params := bearerParams(challenge); params["error"] == "insufficient_scope" && len(params["scope"]) <= maxScopeBytes {
		return strings.Fields(params["scope"])
	}
	return nil
}

const maxScopeBytes = 512

// challengeOf asks a server for its tools with no token, to be told where to get one.
func challengeOf(ctx context.Context, s config.Server) (map[string]string, error) {
	method, body := http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	if s.Type == "sse" {
		method, body = http.MethodGet, ""
	}
	transport, err := outbound.HTTPTransport(s)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	req, err := http.NewRequestWithContext(ctx, method, s.URL, strings.NewReader(body))
	if err != nil {
		return nil, outbound.Cause(err)
	}
	for name, value := range s.Headers {
		req.Header.Set(name, strings.TrimSpace(value))
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := outbound.ProviderClient(transport).Do(req)
	if err != nil {
		return nil, fmt.Errorf("the server cannot be reached: %w", outbound.Cause(err))
	}
	defer resp.Body.Close()
	return bearerParams(resp.Header.Values("WWW-Authenticate")...), nil
}

func discover(ctx context.Context, s config.Server) (*provider, error) {
	client, err := httpClient(ctx, s)
	if err != nil {
		return nil, err
	}
	p := &provider{http: client, resource: outbound.Resource(s), scopes: s.OAuth.Scopes}
	issuer := s.OAuth.Issuer
	if server, err := url.Parse(s.URL); err == nil && strings.HasPrefix(server.Scheme, "http") {
		challenge, err := challengeOf(ctx, s)
		if err != nil {
			return nil, err
		}
		metadata, err := resourceMetadata(ctx, s, server, challenge["resource_metadata"])
		if err != nil && issuer == "" {
			return nil, err
		} else if err != nil {
			metadata = new(oauthex.ProtectedResourceMetadata)
		}
		if p.resource != "" && s.OAuth.Resource == "" {
			p.resource = cmp.Or(metadata.Resource, p.resource)
		}
		for _, scopes := range [][]string{strings.Fields(challenge["scope"]), metadata.ScopesSupported} {
			if len(p.scopes) == 0 {
				p.scopes = scopes
			}
		}
		// In 2025-03-26 a server has no metadata, and is its own authorization server.
		issuer = cmp.Or(issuer, cmp.Or(metadata.AuthorizationServers...), outbound.Origin(server))
	}
	return p, p.readIssuer(ctx, issuer)
}

// resourceMetadata returns a server's metadata (RFC 9728), which is empty if it has none.
func resourceMetadata(ctx context.Context, s config.Server, server *url.URL, named string) (*oauthex.ProtectedResourceMetadata, error) {
	s.OAuth.Issuer = "" // the config vouches for the issuer's addresses, not for one that the server names
	via, err := httpClient(ctx, s)
	if err != nil {
		return nil, err
	}
	origin := outbound.Origin(server)
	wellKnown, path := origin+"/.well-known/oauth-protected-resource", strings.TrimSuffix(server.EscapedPath(), "/")
	for _, address := range slices.Compact([]string{named, wellKnown + path, wellKnown}) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if address == "" || err != nil {
			continue
		}
		resp, err := via.Do(req)
		if err != nil {
			return nil, fmt.Errorf("the server's OAuth metadata cannot be read: %w", outbound.Cause(err))
		}
		// The SDK's reader wants the resource to the letter, and servers name their origin or a parent path too.
		metadata := new(oauthex.ProtectedResourceMetadata)
		err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(metadata)
		if _ = resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK {
			continue
		}
		resource, err := url.Parse(metadata.Resource)
		if err != nil || outbound.Origin(resource) != origin || !strings.HasPrefix(path+"/", strings.TrimSuffix(resource.EscapedPath(), "/")+"/") {
			return nil, fmt.Errorf("the server's OAuth metadata is for another resource, %.100q", metadata.Resource)
		}
		return metadata, nil
	}
	return new(oauthex.ProtectedResourceMetadata), nil
}

func (p *provider) readIssuer(ctx context.Context, issuer string) error {
	u, err := url.Parse(issuer)
	if err != nil || u.Host == "" {
		return fmt.Errorf("the authorization server %.100q is no URL", issuer)
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := outbound.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	for _, address := range slices.Compact([]string{origin + oauth + path, origin + openID + path, origin + path + openID}) {
		if p.AuthServerMeta, err = oauthex.GetAuthServerMeta(ctx, address, issuer, p.http); err != nil {
			return fmt.Errorf("the authorization server at %s cannot be used: %.400w", origin, err)
		}
		if p.AuthServerMeta == nil {
			continue
		}
		if !slices.Contains(p.CodeChallengeMethodsSupported, "S256") {
			return fmt.Errorf("the authorization server at %s does not offer PKCE with S256", origin)
		}
		for _, endpoint := range []string{p.AuthorizationEndpoint, p.TokenEndpoint} { // a browser would open any scheme
			if !strings.HasPrefix(endpoint, "https://") && !strings.HasPrefix(endpoint, "http://") {
				return fmt.Errorf("the authorization server at %s names the endpoint %.100q, which is no web address", origin, endpoint)
			}
		}
		if !strings.HasPrefix(p.RevocationEndpoint, "https://") && !strings.HasPrefix(p.RevocationEndpoint, origin+"/") {
			p.RevocationEndpoint = ""
		}
		return nil
	}
	return fmt.Errorf("%s publishes no OAuth metadata; set oauth.issuer, or give the server a token in headers", origin)
}
