package outbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const tokenTimeout = 30 * time.Second

// Credentials makes the headers that prove the bridge, or its caller, to one server.
// It is safe for concurrent use.
type Credentials struct {
	static http.Header

	oauth    *clientcredentials.Config // nil without OAuth
	client   *http.Client
	fetching chan struct{} // held while a token is fetched
	token    atomic.Pointer[token]
}

type token struct {
	header  string
	renewAt time.Time // zero for never
	expiry  time.Time
}

func notReached(t time.Time) bool { return t.IsZero() || time.Now().Before(t) }

// NewCredentials returns the credentials in a valid entry. It makes no request.
func NewCredentials(s config.Server) (*Credentials, error) {
	c := &Credentials{static: make(http.Header, len(s.Headers))}
	for name, value := range s.Headers {
		c.static.Set(name, strings.TrimSpace(value))
	}
	if s.OAuth.TokenURL == "" {
		return c, nil
	}
	server, err := url.Parse(s.URL)
	if err != nil {
		return nil, errors.New("url is not a valid URL")
	}
	resource := url.URL{Scheme: server.Scheme, Host: server.Host, Path: server.Path, RawPath: server.RawPath}
	s.TLS.ServerName = "" // it is the MCP server's, not the token endpoint's
	transport, err := HTTPTransport(s)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true // tokens are rare, and so nothing is left to close
	c.fetching = make(chan struct{}, 1)
	c.client = &http.Client{
		Transport: transport,
		// A redirect would carry the client's secret along.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.oauth = &clientcredentials.Config{
		TokenURL: s.OAuth.TokenURL, ClientID: s.OAuth.ClientID, ClientSecret: s.OAuth.ClientSecret, Scopes: s.OAuth.Scopes,
		EndpointParams: url.Values{"resource": {cmp.Or(s.OAuth.Resource, resource.String())}},
	}
	return c, nil
}

// Header returns a new header with the configured headers, the OAuth token and the
// forwarded headers; of two with one name the later wins. Errors are [*core.Error] values.
func (c *Credentials) Header(ctx context.Context, forwarded http.Header) (http.Header, error) {
	h := c.static.Clone()
	if c.Renewable(forwarded) {
		t, err := c.current(ctx)
		if err != nil {
			return nil, err
		}
		h.Set("Authorization", t.header)
	}
	for name, values := range forwarded {
		h[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return h, nil
}

// Renewable reports whether requests carry an OAuth token, so that trying again
// after [Credentials.Refused] may help.
func (c *Credentials) Renewable(forwarded http.Header) bool {
	return c.oauth != nil && forwarded.Get("Authorization") == ""
}

// Refused drops the token in a header that the server refused, unless it has been replaced already.
func (c *Credentials) Refused(sent http.Header) {
	if t := c.token.Load(); t != nil && t.header == sent.Get("Authorization") {
		c.token.CompareAndSwap(t, nil)
	}
}

func (c *Credentials) current(ctx context.Context) (*token, error) {
	// While another call renews it, a token that is still good will do.
	if t := c.token.Load(); t != nil && (notReached(t.renewAt) || len(c.fetching) > 0 && notReached(t.expiry)) {
		return t, nil
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return nil, core.Ended(ctx)
	}
	old := c.token.Load()
	if old != nil && notReached(old.renewAt) {
		return old, nil
	}
	fetchCtx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, c.client), tokenTimeout)
	defer cancel()
	got, err := c.oauth.Token(fetchCtx)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, core.Ended(ctx)
	case old != nil && notReached(old.expiry):
		c.token.CompareAndSwap(old, &token{header: old.header, renewAt: old.expiry, expiry: old.expiry})
		return old, nil
	default:
		return nil, core.Errorf(core.ServerUnavailable, "cannot get an OAuth token: %s", tokenErrorText(err))
	}
	t := &token{header: got.Type() + " " + got.AccessToken, expiry: got.Expiry}
	if !got.Expiry.IsZero() {
		t.renewAt = got.Expiry.Add(-min(time.Minute, time.Until(got.Expiry)/4))
	}
	c.token.Store(t)
	return t, nil
}

var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,4}$`)

// tokenErrorText leaves out the token endpoint's own words, which may repeat the secret.
func tokenErrorText(err error) string {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return Cause(err).Error()
	}
	text := fmt.Sprintf("the token endpoint answered HTTP %d", refusal.Response.StatusCode)
	if errorCode.MatchString(refusal.ErrorCode) {
		text += " (" + refusal.ErrorCode + ")"
	}
	return text + "; check the server's oauth settings"
}
