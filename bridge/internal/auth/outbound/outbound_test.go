package outbound

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTokensAreSharedAndRenewed(t *testing.T) {
	var issued atomic.Int32
	var down atomic.Bool
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); down.Load() || secret != "hunter2" || r.FormValue("resource") != "https://a.example/mcp" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"error":"invalid_client","error_description":"not hunter2"}`)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	}))
	defer issuer.Close()
	c, err := NewCredentials(config.Server{
		URL: "https://a.example/mcp?key=hunter2", Headers: map[string]string{"x-team": "a"},
		OAuth: config.OAuth{TokenURL: issuer.URL, ClientID: "id", ClientSecret: "hunter2"},
	})
	must(t, err)
	own := c.own.(*fetchedTokens)
	expect := func(forwarded http.Header, want string) {
		t.Helper()
		if h, err := c.Header(t.Context(), Identity{Header: forwarded}); err != nil || h.Get("Authorization") != want || h.Get("X-Team") != "a" {
			t.Errorf("got %v, %v; want %s", h, err, want)
		}
	}
	age := func() {
		old := *own.token.Load()
		old.renewAt = time.Now().Add(-time.Second)
		own.token.Store(&old)
	}
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() { expect(nil, "Bearer t1") })
	}
	callers.Wait()
	expect(http.Header{"Authorization": {"Bearer mine"}}, "Bearer mine")
	for range 20 { // the refusals of calls that all went out with the first token
		c.Refused(t.Context(), Identity{}, http.Header{"Authorization": {"Bearer t1"}})
		expect(nil, "Bearer t2")
	}
	age()
	own.fetching <- struct{}{} // as a renewal that hangs does
	expect(nil, "Bearer t2")
	<-own.fetching
	expect(nil, "Bearer t3")
	age()
	down.Store(true)
	expect(nil, "Bearer t3") // it has not expired yet
	c.Refused(t.Context(), Identity{}, http.Header{"Authorization": {"Bearer t3"}})
	_, err = c.Header(t.Context(), Identity{})
	if !core.Is(err, core.ServerUnavailable) || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func writePEM(t *testing.T, path, kind string, der []byte) {
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

func writePair(t *testing.T, files config.ClientTLS, name string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	writePEM(t, files.CertFile, "CERTIFICATE", cert)
	writePEM(t, files.KeyFile, "PRIVATE KEY", key)
}

func TestPrivateCAAndRenewedCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Peer", r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	dir := t.TempDir()
	files := config.ClientTLS{CAFile: filepath.Join(dir, "ca"), CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key")}
	writePEM(t, files.CAFile, "CERTIFICATE", server.Certificate().Raw)
	writePair(t, files, "first")
	transport, err := HTTPTransport(config.Server{TLS: files})
	must(t, err)
	transport.DisableKeepAlives = true
	expect := func(want string) {
		t.Helper()
		resp, err := (&http.Client{Transport: transport}).Get(server.URL)
		must(t, err)
		if must(t, resp.Body.Close()); resp.Header.Get("X-Peer") != want {
			t.Errorf("the server saw %q, want %q", resp.Header.Get("X-Peer"), want)
		}
	}
	expect("first")
	must(t, os.Remove(files.KeyFile))
	expect("first")
	writePair(t, files, "second")
	expect("second")

	if _, err := TLS(config.ClientTLS{CAFile: files.KeyFile}); err == nil {
		t.Error("a key passed for a CA")
	}
}
