package inbound

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// sign returns a certificate that ca signed, or a new CA for nil.
func sign(ca *tls.Certificate, template x509.Certificate) *tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotAfter = time.Now().Add(time.Hour)
	if ca == nil {
		template.IsCA, template.BasicConstraintsValid = true, true
		ca = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, ca.Leaf, key.Public(), ca.PrivateKey))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func TestMutualTLSReloads(t *testing.T) {
	dir := t.TempDir()
	files := config.ServerTLS{CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key"), ClientCAFile: filepath.Join(dir, "ca")}
	write := func(name, kind string, der []byte) {
		if err := os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	called := func(name string) x509.Certificate { return x509.Certificate{Subject: pkix.Name{CommonName: name}} }
	install := func() *tls.Certificate {
		ca := sign(nil, called("ca"))
		server := sign(ca, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
		write(files.CertFile, "CERTIFICATE", server.Certificate[0])
		write(files.KeyFile, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(server.PrivateKey)))
		write(files.ClientCAFile, "CERTIFICATE", ca.Certificate[0])
		return ca
	}
	first := install()
	p := serve(t, config.Config{TLS: files, Auth: keyed.Auth})
	as := func(trusted, cert *tls.Certificate) *ports {
		p.client = &tls.Config{RootCAs: x509.NewCertPool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }}
		p.client.RootCAs.AddCert(trusted.Leaf)
		return p
	}
	billing := sign(first, called("billing"))
	as(first, billing).expect(t, "cert:billing")
	p.expect(t, "key:ops", "Authorization", "Bearer secret-two")
	as(first, sign(first, x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "a", Path: "/b"}}})).expect(t, "cert:spiffe://a/b")
	as(first, sign(first, x509.Certificate{})).expect(t, refused)
	as(first, &tls.Certificate{}).expect(t, refused)
	if r := p.request("GET", "/healthz"); r.status != 200 {
		t.Errorf("a probe with no certificate got %d", r.status)
	}

	write(files.KeyFile, "PRIVATE KEY", []byte("half written"))
	as(first, billing).expect(t, "cert:billing")

	second := install()
	as(second, sign(second, called("new"))).expect(t, "cert:new")
	as(second, billing).expect(t, refused)
}
