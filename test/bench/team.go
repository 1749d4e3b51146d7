//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

const teamServers = 20

// configureTeam gives a bridge a certificate, an issuer of JWTs, rules and many servers, and its callers what they need for that.
func configureTeam(l *lab, p *process, config map[string]any) error {
	dir, err := os.MkdirTemp(l.work, "team")
	if err != nil {
		return err
	}
	certFile, keyFile := filepath.Join(dir, "team.crt"), filepath.Join(dir, "team.key")
	if p.tls, err = writeCertificate(certFile, keyFile); err != nil {
		return err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encode := base64.RawURLEncoding.EncodeToString
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":"`+encode(public)+`"}]}`) // a failure shows as a refused call
	}))
	p.cleanUp = issuer.Close
	claims := fmt.Sprintf(`{"iss":%q,"aud":"bench","sub":"ada","groups":["staff","support"],"exp":%d}`, issuer.URL, time.Now().Add(time.Hour).Unix())
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(claims))
	p.bearer = "Bearer " + signed + "." + encode(ed25519.Sign(private, []byte(signed)))

	config["mcpServers"] = l.echoServers(teamServers)
	config["tls"] = map[string]any{"certFile": certFile, "keyFile": keyFile}
	config["auth"] = map[string]any{"jwt": map[string]any{"issuer": issuer.URL, "audience": "bench", "jwksUrl": issuer.URL}}
	config["rules"] = []map[string]any{
		{"claims": map[string]any{"groups": "admins"}},
		{"claims": map[string]any{"groups": "support"}, "servers": []string{"s*"}, "tools": []string{"ec*", "fill"}},
		{"deny": true, "tools": []string{"delete_*"}},
	}
	return nil
}

// writeCertificate writes one for loopback, and returns the config of a client that trusts it.
func writeCertificate(certFile, keyFile string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}, errors.Join(certErr, keyErr, os.WriteFile(certFile, text, 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey}), 0o600))
}
