package sso

import (
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
)

// The records are as they were first released. Never write them again.
func TestRevocationsOfFormat1(t *testing.T) {
	const (
		earlierAddress = `{"version":1,"last":[{"url":"https://old.example","origin":{"issuer":"https://id.example","clientId":"bridge"},"at":"2126-01-02T03:04:05Z"}]}`
		earlierClaim   = `{"version":1,"last":[{"url":"https://mcp.example","origin":{"issuer":"https://id.example","clientId":"bridge","principalClaim":"oid"},"at":"2126-01-02T03:04:05Z"}]}`
		anotherBridge  = `{"version":1,"last":[{"url":"https://other.example","origin":{"issuer":"https://id.example","clientId":"other","principalClaim":"oid"},"at":"2126-01-02T03:04:05Z"}]}`
	)
	for _, test := range []struct {
		key, record string
		holds       bool
	}{
		{`revoked "user:ann"`, earlierAddress, false},
		{`revoked ""`, earlierAddress, true},
		{`revoked ""`, earlierClaim, false},
		{`revoked ""`, anotherBridge, true},
	} {
		i := start(t, t.TempDir(), "https://id.example")
		issued := signInAs(t, i, login.Person{Name: "ann"})
		if _, err := i.Store.Put(t.Context(), test.key, []byte(test.record), time.Hour); err != nil {
			t.Fatal(err)
		}
		if _, err := i.Verify(t.Context(), issued.Access); (err == nil) != test.holds {
			t.Errorf("%s %s: got %v", test.key, test.record, err)
		}
	}
}
