package grpcmcp_test

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/grpcmcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	lender.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	_, plain := serve(t, bridge(nil), grpc.Creds(credentials.NewServerTLSFromCert(&lender.TLS.Certificates[0])))
	secure := strings.Replace(plain, "grpc:", "grpcs:", 1)
	for _, c := range []struct {
		server config.Server
		want   string
	}{
		{config.Server{URL: secure, TLS: config.ClientTLS{CAFile: ca}}, ""},
		{config.Server{URL: secure, TLS: config.ClientTLS{CAFile: ca, ServerName: "example.com"}}, ""},
		{config.Server{URL: secure, TLS: config.ClientTLS{CAFile: ca, ServerName: "other.test"}}, "not other.test"},
		{config.Server{URL: secure}, "certificate"},
		{config.Server{URL: plain}, "cannot be reached"},
	} {
		if _, err := tryDial(t, c.server, backend.Options{}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %+v: got %v, want %q", c.server.URL, c.server.TLS, err, c.want)
		}
	}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	var issued, oldestGood, runs atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"%d","token_type":"bearer"}`, issued.Add(1))
	}))
	defer issuer.Close()
	_, url := serve(t, foreign{call: func(m *pb.CallToolRequest, out callStream) error {
		if metadata.ValueFromIncomingContext(out.Context(), "authorization")[0] < fmt.Sprint("Bearer ", oldestGood.Load()) {
			return status.Error(codes.Unauthenticated, "revoked")
		}
		if runs.Add(1); m.GetName() == "outlasts its token" {
			_ = out.Send(progressEvent)
			return status.Error(codes.Unauthenticated, "expired")
		}
		return out.Send(resultEvent)
	}}.register)
	s := config.Server{URL: url}
	s.OAuth.TokenURL, s.OAuth.ClientID, s.OAuth.ClientSecret = issuer.URL, "id", "secret"
	conn, err := tryDial(t, s, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}

	oldestGood.Store(2)
	if _, err := conn.Handle(t.Context(), streamed("t")); err != nil || issued.Load() != 2 || runs.Swap(0) != 1 {
		t.Errorf("got %v with %d tokens", err, issued.Load())
	}
	_, err = conn.Handle(t.Context(), streamed("outlasts its token"))
	if n := runs.Swap(0); n != 1 || !core.AsError(err).MayHaveRun {
		t.Errorf("the tool ran %d times, and then: %#v", n, err)
	}
	oldestGood.Store(9)
	_, err = conn.Handle(t.Context(), streamed("t"))
	if fails(t, err, core.Unauthenticated, false); issued.Load() != 4 || runs.Load() != 0 {
		t.Errorf("%d tokens were issued, and the tool ran %d times", issued.Load(), runs.Load())
	}
}

func TestAnErrorThatQuotesTheTokenLosesIt(t *testing.T) {
	const token = "0123456789abcdef"
	_, url := serve(t, foreign{call: func(_ *pb.CallToolRequest, out callStream) error {
		quote := "bad " + metadata.ValueFromIncomingContext(out.Context(), "authorization")[0]
		_ = out.Send(errorEvent(&pb.Error{Message: quote, JsonRpc: &pb.JsonRpcError{Code: -32000, Message: quote, Data: structpb.NewStringValue(quote)}}))
		return status.Error(codes.Unknown, quote)
	}}.register)
	conn, err := tryDial(t, config.Server{URL: url, Headers: map[string]string{"Authorization": "Bearer " + token}}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = conn.Handle(t.Context(), streamed("t"))
	const want = `bad Bearer [redacted] {"code":-32000,"message":"bad Bearer [redacted]","data":"bad Bearer [redacted]"}`
	if got := fmt.Sprintf("%v %s", err, core.AsError(err).RPCError().JSON()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestHeadersMustBeMetadata(t *testing.T) {
	for name, c := range map[string]struct {
		value string
		ok    bool
	}{
		"X-Api_Key.2": {"a b", true}, "X+Key": {"a", false}, "X-Name": {"Zoë", false},
		"Grpc-Timeout": {"1S", false},
	} {
		_, err := grpcmcp.NewDialer("s", config.Server{URL: "grpc://127.0.0.1:1", Headers: map[string]string{name: c.value}}, 1, slog.Default())
		if (err == nil) != c.ok || err != nil && !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
