package main

import (
	"context"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/remote"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

// addClientFiles adds to the .proto files what a client is generated and run with.
func addClientFiles(ctx context.Context, files map[string][]byte, dir string) error {
	retries, err := serviceConfig(ctx, files)
	if err != nil {
		return err
	}
	files["service_config.json"] = retries
	templates, err := bufFiles(dir)
	maps.Copy(files, templates)
	return err
}

// leftOver returns the typed files under dir that are not among those just written.
func leftOver(dir string, written map[string][]byte) (paths []string) {
	names, _ := fs.Glob(os.DirFS(dir), "mcpgrpc/tools/*/v1/tools.proto") // it fails only for a bad pattern
	for _, name := range names {
		if written[name] == nil {
			paths = append(paths, filepath.Join(dir, filepath.FromSlash(name)))
		}
	}
	return paths
}

// useBridge makes the servers of the bridge at --addr those of cfg, under the same names.
func (s *source) useBridge(ctx context.Context, cfg *bridge.Config) error {
	tls := s.server.TLS
	base := strings.TrimSuffix(s.addr, "/")
	if !strings.Contains(base, "://") {
		if base = "grpc://" + base; tls != (config.ClientTLS{}) {
			base = "grpcs://" + s.addr
		}
	}
	separator := "/"
	if socket.IsAddress(base) {
		separator = "#"
	}
	names, token, err := s.remote().Servers(ctx)
	cfg.Servers = map[string]config.Server{}
	for _, name := range names {
		server := config.Server{URL: base + separator + url.PathEscape(name), TLS: tls}
		if token != "" {
			server.Headers = map[string]string{"Authorization": "Bearer " + token}
		}
		cfg.Servers[name] = server
	}
	return err
}

// remote returns the bridge at --addr.
func (s *source) remote() *remote.Bridge { return remote.At(s.addr, s.server.TLS) }
