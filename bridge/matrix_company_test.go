package bridge_test

import (
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// TestMatrixOfCompanySignIn runs every behaviour over every front, as a person who has signed in.
func TestMatrixOfCompanySignIn(t *testing.T) {
	t.Parallel()
	journal := harness.NewJournal(t)
	c := startCompany(t, func(c *company) {
		c.cfg.Servers["s"] = harness.Server(modern, "-journal", string(journal))
	})
	editor := c.editor()
	ann, outsider, left := editor.signIn("ann"), editor.signIn("bob"), editor.signIn("ann")
	editor.post("/oauth/revoke", "token", left.Access)
	for _, f := range fronts {
		if strings.HasPrefix(f.name, "stdio") { // which has no credentials
			continue
		}
		t.Run(f.name, func(t *testing.T) {
			r := rigFor(t, c.bridge.Load())
			r.journal = journal
			s := scene{rig: r, front: f, tag: strings.ReplaceAll(f.name, " ", "-") + ".", direct: true, exactLists: true}
			s.plain, s.all = f.open(r, "", ann.Access), f.open(r, everything, ann.Access)
			for _, b := range behaviours {
				t.Run(b.name, func(t *testing.T) { b.check(t, s) })
			}
			refused := call{tool: "echo", arguments: `{"tag":"refused"}`}
			equal(t, f.open(r, "", outsider.Access).call(r.ctx, refused).result, nil)
			if f.name != "mcp sse" { // whose client here needs a stream to begin with
				equal(t, f.open(r, "", left.Access).call(r.ctx, refused).reason, "UNAUTHENTICATED")
			}
			equal(t, journal.Lines("run echo refused"), []string(nil))
		})
	}
	c.bridge.Load().Log.Await(t, "principal=user:ann@example.com")
}

func TestPeopleAreToldWhyNoTokenIsExchangedForThem(t *testing.T) {
	t.Parallel()
	const cause = "keeps no access token"
	c := startCompany(t, func(c *company) {
		c.cfg.Auth.JWT = config.JWT{Issuer: c.provider.URL, Audience: "api"}
		oauth := config.OAuth{Grant: config.GrantTokenExchange, TokenURL: c.provider.URL + "/token", ClientID: "bridge"}
		c.cfg.Servers["orders"] = config.Server{URL: c.provider.URL + "/mcp", OAuth: oauth}
	})
	c.bridge.Load().Log.Await(t, cause)
	answerTo(t, c.Endpoint, "/tools/orders/any", "{}", bearerOf(c.editor().signIn("ann").Access), "HTTP 403", cause, "perUser")

	c.cfg.Auth.JWT = config.JWT{}
	contains(t, c.cfg.Validate().Error(), "needs auth.jwt", "auth.oidc", "perUser")
}
