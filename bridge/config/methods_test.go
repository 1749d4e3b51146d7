package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestMethodsAndDescriptors(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.yaml")
	const text = `servers:
  orders: {url: "grpc://orders:50051", methods: [shop.v1.Orders/*], descriptors: [proto]}
  web: {url: "https://example.com/mcp", methods: ["*"]}
`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, _, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	orders := cfg.WithDefaults().Servers["orders"]
	if orders.Problem != "" || !slices.Equal(orders.Descriptors, []string{filepath.Join(dir, "proto")}) || orders.ValidateArguments != "none" {
		t.Errorf("got %+v", orders)
	}
	if problem := cfg.Servers["web"].Problem; !strings.Contains(problem, "methods is only for a server with a grpc://") {
		t.Errorf("got %q", problem)
	}
}
