package bridge_test

import (
	"net/http"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestARevocationHoldsUnderAnEarlierConfig(t *testing.T) {
	t.Parallel()
	const byEmail, byID = "user:ann@example.com", "user:ann"
	claim := func(auth *config.Auth) { auth.OIDC.PrincipalClaim = "oid" }
	address := func(auth *config.Auth) { auth.PublicURL += "/moved" }
	for name, test := range map[string]struct {
		change  func(*config.Auth)
		revoked string
		// other is what becomes of someone who was not revoked.
		other int
	}{
		"principalClaim": {claim, byID, signedOut},
		"publicUrl":      {address, byEmail, served},
		"both":           {func(auth *config.Auth) { claim(auth); address(auth) }, byID, signedOut},
		"no auth.oidc":   {func(auth *config.Auth) { auth.OIDC = config.OIDC{} }, byEmail, signedOut},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCompany(t, nil)
			c.provider.set("bob", object{"groups": "staff"})
			editor := c.editor()
			ann, bob := editor.signIn("ann"), editor.signIn("bob")
			changed := c.cfg
			changed.Rules = c.cfg.Rules[1:]
			test.change(&changed.Auth)
			equal(t, c.bridge.Load().Reload(changed), nil)
			status, _ := c.Fetch(t, http.MethodPost, "/v1/users:revoke", encode(object{"principal": test.revoked}), as("root")...)
			equal(t, status, http.StatusOK)

			equal(t, c.bridge.Load().Reload(c.cfg), nil)
			equal(t, c.call(ann.Access), signedOut)
			equal(t, editor.renew(ann).Error, "invalid_grant")
			equal(t, c.call(bob.Access), test.other)
			equal(t, c.call(editor.signIn("ann").Access), served)
		})
	}
}
