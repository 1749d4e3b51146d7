package config

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestApplyEnv(t *testing.T) {
	keys := dict{"ci": "other"}
	c := Config{HTTP: "127.0.0.1:1", Auth: Auth{APIKeys: keys}}
	err := c.ApplyEnv(environment{
		"MCP_GRPC_PORT": "tcp://10.0.0.1:50051", "MCP_GRPC_SERVICE_HOST": "10.0.0.1", "MCP_GRPC_HTTP": "",
		"MCP_GRPC_GRPC": ":2", "MCP_GRPC_API_KEY": token + "\n", "MCP_GRPC_CLUSTER_KEY": "new, old", "MCP_GRPC_ADVERTISE": "a:2",
		"MCP_GRPC_REDIS": "redis://r", "MCP_GRPC_ALLOW_ANONYMOUS": "1", "MCP_GRPC_LOG_LEVEL": "DEBUG", "MCP_GRPC_LOG_FORMAT": "json",
	}.lookup)
	want := Config{
		GRPC: ":2", HTTP: "127.0.0.1:1", Auth: Auth{APIKeys: dict{"ci": "other", "default": token}, AllowAnonymous: true},
		Cluster: Cluster{Keys: []string{"new", "old"}, Advertise: "a:2", Redis: "redis://r"}, Log: Log{Level: "debug", Format: "json"},
	}
	if err != nil || !reflect.DeepEqual(c, want) || len(keys) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
	if err = c.ApplyEnv(environment{"MCP_GRPC_ALLOW_ANONYMOUS": token, "MCP_GRPC_LOG_LEVEL": token}.lookup); err == nil {
		t.Fatal("bad values were accepted")
	}
	wantMessage(t, err.Error(), "MCP_GRPC_ALLOW_ANONYMOUS must be true or false", "MCP_GRPC_LOG_LEVEL must be one of")
}

func TestValidate(t *testing.T) {
	keys := []string{token + token + token}
	for _, c := range []Config{{}, {GRPC: ":0", HTTP: ":0"}, {GRPC: ":1", Cluster: Cluster{Keys: keys, Advertise: "a:1"}}} {
		if c.Validate() != nil || c.WithDefaults().Validate() != nil {
			t.Errorf("%+v: %v, %v", c, c.Validate(), c.WithDefaults().Validate())
		}
	}
	for cause, c := range map[string]Config{
		"wildcard":                       {GRPC: "[::]:1", Cluster: Cluster{Keys: keys}},
		"needs cluster.keys":             {Cluster: Cluster{Advertise: "a:1"}},
		"different addresses":            {GRPC: "127.0.0.1:8080"},
		"drain.grace cannot be negative": {Drain: Drain{Grace: -1}},
		"at least maxMessageBytes":       {Limits: Limits{MaxBufferedBytes: 1 << 20}},
		"certFile and keyFile":           {TLS: ServerTLS{CertFile: "a"}},
		"with no path":                   {AllowedOrigins: []string{"https://a.example/app"}},
		"cluster.redis must be a URL":    {Cluster: Cluster{Redis: "hunter2@r:6379"}},
		"auth.jwt.scopes[0] must be one": {Auth: Auth{JWT: JWT{Issuer: remote, Audience: "a", Scopes: []string{"read write"}}}},
		"cannot have a user":             {Auth: Auth{PublicURL: "https://u:hunter2@a.example"}},
		"auth.apiKeys.a is empty":        {Auth: Auth{APIKeys: dict{"a": ""}}},
		"cannot be named":                {Servers: map[string]Server{"": {Command: "x"}}},
		`server "a": protocol must be`:   {Servers: map[string]Server{"a": {Command: "x", Protocol: "2025"}}},
		"oauth.tokenUrl is missing":      {Servers: map[string]Server{"a": {URL: remote, OAuth: OAuth{ClientSecret: token}}}},
	} {
		if err := c.Validate(); err == nil {
			t.Errorf("no error with %q", cause)
		} else {
			wantMessage(t, err.Error(), cause)
		}
	}
}

func TestSecrets(t *testing.T) {
	c, _, err := parseText("c.yaml", `
auth: {apiKeys: {ci: s1}}
cluster: {redis: "redis://:s%402@r"}
mcpServers:
  a:
    command: x
    args: [--api-key, secret3, --token=secret4, --port, "123456", "postgres://u:secret5@db/x", "Authorization: Bearer secret6", "${HOME}"]
    env: {GITHUB_TOKEN: secret7, TOKEN_FILE: /run/token, AUTHOR: Lovelace, USE_AUTH: "true", OTHER: "x${TOKEN}"}
  b: {url: "https://a.example/mcp?api_key=secret8&region=europe", headers: {X-Api-Key: secret9, X-Region: europe}}`)
	want := []string{token, "Bearer secret6", "secret3", "secret4", "secret5", "secret6", "secret7", "secret8", "secret9", "s%402", "s@2", "s1"}
	if got := c.Secrets(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWatch(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "config")
	if err := os.Symlink(write(t, filepath.Join(dir, "v1"), "one"), path); err != nil {
		t.Skip("no symlinks here:", err)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var calls atomic.Int32
		go Watch(ctx, path, func() { calls.Add(1) })
		expect := func(after string, err error, want int32) {
			t.Helper()
			time.Sleep(5 * time.Second) // of the bubble's clock
			if synctest.Wait(); err != nil || calls.Load() != want {
				t.Fatalf("after %s: %d calls, want %d (%v)", after, calls.Load(), want, err)
			}
		}
		expect("nothing", nil, 0)
		write(t, path, "two")
		expect("an edit", nil, 1)
		write(t, path, "two")
		expect("the same content", nil, 1)
		expect("a removal", os.Remove(path), 1)
		expect("a new link", os.Symlink(write(t, filepath.Join(dir, "v2"), "three"), path), 2)
	})
}

func TestAKeyInTheEnvironmentKeepsItsName(t *testing.T) {
	c := Config{Auth: Auth{APIKeys: dict{"ada": token}}}
	if err := c.ApplyEnv(environment{"MCP_GRPC_API_KEY": token}.lookup); err != nil || len(c.Auth.APIKeys) != 1 || c.Auth.APIKeys["ada"] != token {
		t.Errorf("got %v, %v", c.Auth.APIKeys, err)
	}
}
