package bridge_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// denyContractors lets everyone use the server, but for one group.
func denyContractors(c *company) {
	c.cfg.Rules = []config.Rule{{Principals: []string{"user:*"}}, {Deny: true, Claims: map[string]string{"groups": "contractors"}}}
}

// answers has the provider give fixed JSON at some paths.
func (p *identityProvider) answers(status int, byPath map[string]object) {
	p.quirk.Store(new(quirk(func(w http.ResponseWriter, r *http.Request) bool {
		body, ok := byPath[r.URL.Path]
		if ok {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, encode(body))
		}
		return ok
	})))
}

func TestRefusedUserInfoLiftsNoDenial(t *testing.T) {
	t.Parallel()
	c := startCompany(t, denyContractors)
	info := map[string]object{"/userinfo": {"sub": "bob at bridge", "groups": []string{"contractors"}}}
	c.provider.answers(http.StatusOK, info)
	editor := c.editor()
	bob := editor.signIn("bob")
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		c.provider.answers(status, info)
		equal(t, editor.renew(bob).Error, "temporarily_unavailable")
	}
	_, page := editor.decide("bob", "allow") // as behind a firewall
	contains(t, page, "user info cannot be read", "403")

	c.provider.answers(http.StatusOK, info)
	equal(t, c.call(editor.renew(bob).Access), ruledOut)
}

func TestUserInfoThatIsRefusedFromTheStartLiftsNoDenial(t *testing.T) {
	t.Parallel()
	c := startCompany(t, denyContractors)
	c.provider.answers(http.StatusUnauthorized, map[string]object{"/userinfo": {}})
	editor := c.editor()
	_, page := editor.decide("bob", "allow")
	contains(t, page, "refuses its user info", "groups")

	c.provider.set("bob", object{"groups": []string{"contractors"}})
	equal(t, c.call(editor.signIn("bob").Access), ruledOut)
}

func TestARenewalWithNoIDTokenLiftsNoDenial(t *testing.T) {
	t.Parallel()
	c := startCompany(t, denyContractors)
	c.provider.set("bob", object{"groups": []string{"contractors"}})
	editor := c.editor()
	bob := editor.signIn("bob")
	renew := func(groups any) issued {
		info := object{"sub": "bob at bridge", "oid": "bob", "email": "bob@example.com", "email_verified": true}
		if groups != nil {
			info["groups"] = groups
		}
		c.provider.answers(http.StatusOK, map[string]object{"/token": {"access_token": "opaque"}, "/userinfo": info})
		return editor.renew(bob)
	}
	second := editor.signIn("bob")
	equal(t, renew(nil).Error, "invalid_grant")
	bob = second
	equal(t, c.call(renew([]string{"contractors"}).Access), ruledOut)
}

func TestARevocationOutlastsARolledBackConfig(t *testing.T) {
	t.Parallel()
	c := startCompany(t, nil)
	editor := c.editor()
	ann := editor.signIn("ann")
	changed := c.cfg
	changed.Auth.OIDC.ClientID = "another"
	equal(t, c.bridge.Load().Reload(changed), nil)
	c.Fetch(t, http.MethodPost, "/v1/users:revoke", `{"principal":"user:ann@example.com"}`, as("root")...)
	equal(t, c.bridge.Load().Reload(c.cfg), nil)
	equal(t, c.call(ann.Access), signedOut)
	equal(t, editor.renew(ann).Error, "invalid_grant")
}

func TestTheEditorHearsOfADenialAtTheProvider(t *testing.T) {
	t.Parallel()
	c := startCompany(t, nil)
	c.provider.quirk.Store(new(quirk(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/authorize" {
			return false
		}
		denial := url.Values{"error": {"access_denied"}, "error_description": {"\"Ann\" is not assigned\n"}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+denial.Encode(), http.StatusFound)
		return true
	})))
	response, page := c.editor().decide("ann", "allow")
	equal(t, page, "")
	want := url.Values{
		"error": {"access_denied"}, "error_description": {"the identity provider denied the sign-in: Ann is not assigned"},
		"state": {"s t"}, "iss": {c.HTTP},
	}
	equal(t, response.Encode(), want.Encode())
}

func TestARequestThatFitsNoCookieIsBlamedOnItsProgram(t *testing.T) {
	t.Parallel()
	_, page := startCompany(t, nil).editor().decide("ann", "allow", "state", strings.Repeat("&", 1024))
	contains(t, page, "a shorter state")
}
