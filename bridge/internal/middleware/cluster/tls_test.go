package cluster_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// certificate writes one that signs itself, for a name and no address, as pods share one.
func certificate(t *testing.T) config.ClientTLS {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "bridge"}, DNSNames: []string{"bridge.test"}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := errors.Join(certErr, keyErr, os.WriteFile(file, both, 0o600)); err != nil {
		t.Fatal(err)
	}
	return config.ClientTLS{CAFile: file, CertFile: file, KeyFile: file, ServerName: "bridge.test"}
}

func TestForwardingOverTLS(t *testing.T) {
	full := certificate(t)
	client, err := outbound.TLS(full)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		clientCA string
		trust    config.ClientTLS
		logged   string
	}{
		"plain":       {"", config.ClientTLS{CAFile: full.CAFile, ServerName: full.ServerName}, ""},
		"mutual":      {full.CAFile, full, ""},
		"not trusted": {"", config.ClientTLS{ServerName: full.ServerName}, "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := replica(harness.Legacy, oldKey)
			cfg.TLS, cfg.Cluster.TLS = config.ServerTLS{CertFile: full.CertFile, KeyFile: full.KeyFile, ClientCAFile: c.clientCA}, c.trust
			owner, other := pair(t, cfg)
			sessions := func(b *harness.Bridge) pb.SessionServiceClient {
				return pb.NewSessionServiceClient(b.Dial(t, grpc.WithTransportCredentials(credentials.NewTLS(client))))
			}
			created, err := sessions(owner).CreateSession(harness.Context(t), &pb.CreateSessionRequest{})
			if err != nil {
				t.Fatal(err)
			}
			_, err = sessions(other).CloseSession(harness.Context(t), &pb.CloseSessionRequest{SessionId: created.GetSessionId()})
			if (err == nil) != (c.logged == "") || !strings.Contains(other.Log.String(), c.logged) {
				t.Fatal(err)
			}
		})
	}
}
