package sso

import (
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestARevocationOnAReplicaWithNoProviderReachesTheOthers(t *testing.T) {
	dir := t.TempDir()
	with, without := start(t, dir, "https://id.example"), start(t, dir, "https://id.example").Server
	without.Close() // which takes its provider away
	issued := signInAs(t, with, login.Person{Name: "ann"})
	if _, err := with.Verify(t.Context(), issued.Access); err != nil {
		t.Fatal(err)
	}
	if _, err := without.Revoke(t.Context(), "user:ann"); err != nil {
		t.Fatal(err)
	}
	if _, err := with.Verify(t.Context(), issued.Access); !core.Is(err, core.Unauthenticated) {
		t.Errorf("got %v", err)
	}
}
