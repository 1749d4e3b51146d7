package main

import (
	"net"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestStartupSuggestsAKeyOnlyIfThereIsOne(t *testing.T) {
	startup := func(auth config.Auth) string {
		var out strings.Builder
		addr := &net.TCPAddr{Port: 443}
		printStartup(&out, bridge.Config{Auth: auth}, false, addr, addr)
		return out.String()
	}
	auth := config.Auth{PublicURL: "https://mcp.example.com/", OIDC: config.OIDC{Issuer: "https://login.example.com"}}
	const want = "Try:\n" +
		"  mcp-grpc login --url 'https://mcp.example.com/mcp'\n" +
		"  mcp-grpc check --url 'https://mcp.example.com/mcp'\n\n"
	if got := startup(auth); !strings.HasSuffix(got, want) {
		t.Errorf("with single sign-on alone: %s", got)
	}
	auth.APIKeys = map[string]string{"ci": "a key"}
	if got := startup(auth); strings.Count(got, "$MCP_GRPC_API_KEY") != 2 {
		t.Errorf("with a key too: %s", got)
	}
}
