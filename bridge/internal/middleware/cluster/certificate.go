package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

// mutualTLS returns the config for both ends of a channel. Each cluster key yields a
// certificate authority, the same on every replica. All of them are trusted, and the first
// signs this replica's certificate, just as all keys open tokens and the first seals them.
func mutualTLS(keys []string, address string) (*tls.Config, error) {
	never := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC) // RFC 5280, 4.1.2.5
	trusted := x509.NewCertPool()
	cfg := &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert}
	for i, key := range keys {
		seed, err := hkdf.Key(sha256.New, []byte(key), nil, "mcp-grpc cluster authority", ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		signer := ed25519.NewKeyFromSeed(seed)
		authority := &x509.Certificate{Subject: pkix.Name{CommonName: "cluster.keys"}, NotAfter: never, IsCA: true, BasicConstraintsValid: true}
		der, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
		if err == nil {
			authority, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, err
		}
		if trusted.AddCert(authority); i == 0 {
			public, private, _ := ed25519.GenerateKey(nil) // which cannot fail
			if der, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{DNSNames: []string{serverName(address)}, NotAfter: never}, authority, public, signer); err != nil {
				return nil, err
			}
			cfg.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
		}
	}
	return cfg, nil
}

// serverName stands for an advertised address, port and all, in a certificate.
func serverName(address string) string {
	return fmt.Sprintf("%.16x.replica", sha256.Sum256([]byte(address)))
}
