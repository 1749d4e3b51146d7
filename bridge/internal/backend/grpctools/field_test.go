package grpctools

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	rpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func withText(text string) *rawMessage {
	return new(rawMessage(protowire.AppendString([]byte{0x0a}, text)))
}

// describeCall answers with the path and some of the metadata of the call.
func describeCall(stream grpc.ServerStream, _ rawMessage) error {
	path, _ := grpc.MethodFromServerStream(stream)
	md, _ := metadata.FromIncomingContext(stream.Context())
	return stream.SendMsg(withText(fmt.Sprintf("path=%s authority=%s host=%s bin=%x routing=%s type=%s",
		path, md[":authority"], md["host"], md["ctx-bin"], md["x-goog-request-params"], md["content-type"])))
}

func TestWhatTheServiceGets(t *testing.T) {
	s := serve(t, describeCall)
	contains(t, say(t.Context(), dial(t, s, roomy()), "S_Call", `{"text":"a"}`), "path=/google.longrunning.S/Call ", "routing=[] type=[application/grpc]")

	s.URL += "/api/v1/"
	s.Headers = map[string]string{"ctx-bin": "AAEC/w==", "Host": "notes.internal"}
	contains(t, say(t.Context(), dial(t, s, roomy()), "S_Get", `{"text":"a/b"}`),
		"path=/api/v1/google.longrunning.S/Get authority=[notes.internal] host=[] bin=[000102ff] routing=[text=a%2Fb]")

	s.Headers = map[string]string{"X-Goog-Request-Params": "own=1"}
	contains(t, say(t.Context(), dial(t, s, roomy()), "S_Get", `{"text":"a/b"}`), "routing=[own=1]")

	s.Headers = map[string]string{"Ctx-Bin": "two words"}
	_, err := NewDialer("s", s, roomy(), slog.New(slog.DiscardHandler))
	contains(t, fmt.Sprint(err), "must be base64")
}

func TestHostLeavesTheNameOfTLSAlone(t *testing.T) {
	web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1 and example.com
	defer web.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, describeCall, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: web.TLS.Certificates})))
	s.URL, s.Headers = strings.Replace(s.URL, "grpc:", "grpcs:", 1), map[string]string{"host": "notes.internal"}
	for _, name := range []string{"", "example.com"} {
		s.TLS = config.ClientTLS{CAFile: caFile, ServerName: name}
		contains(t, say(t.Context(), dial(t, s, roomy()), "S_Call", `{}`), "authority=[notes.internal]")
	}
}

func TestUnixSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	serveOn(t, listen(t, "unix", socket), echo)
	s := entry(t, "unix://"+socket)
	if err := (&config.Config{Servers: map[string]config.Server{"s": s}}).Validate(); err != nil {
		t.Error(err)
	}
	contains(t, say(t.Context(), dial(t, s, roomy()), "S_Call", `{"text":"a"}`), `"text":"a"`)
}

// withTokens gives an entry a provider whose tokens are long-token-1, long-token-2 and so on.
func withTokens(t *testing.T, s config.Server) config.Server {
	var issued atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"long-token-%d","token_type":"Bearer","expires_in":3600}`, issued.Add(1))
	}))
	t.Cleanup(provider.Close)
	s.OAuth = config.OAuth{TokenURL: provider.URL, ClientID: "bridge", ClientSecret: "secret"}
	return s
}

func TestAProxysHTTPStatus(t *testing.T) {
	var code atomic.Int64
	tokens := make(chan string, 1)
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		http.Error(w, "not for "+r.Header.Get("Authorization"), int(code.Load()))
	}))
	proxy.Config.Protocols = new(http.Protocols)
	proxy.Config.Protocols.SetUnencryptedHTTP2(true)
	proxy.Start()
	t.Cleanup(proxy.Close)
	c := dial(t, withTokens(t, entry(t, "grpc://"+proxy.Listener.Addr().String())), roomy())
	for _, step := range []struct {
		code        int64
		want, token string
	}{
		{401, fmt.Sprint(core.Unauthenticated), "token-1"},
		{403, `{"code":"PERMISSION_DENIED"`, "token-2"},
		{404, `{"code":"UNIMPLEMENTED"`, "token-2"},
		{429, `{"code":"UNAVAILABLE"`, "token-2"},
		{502, fmt.Sprint(core.ServerDied), "token-2"},
	} {
		code.Store(step.code)
		got := say(t.Context(), c, "S_Call", `{}`)
		contains(t, got, step.want, fmt.Sprint(step.code), "not for Bearer [redacted]")
		contains(t, <-tokens, step.token)
	}
}

func TestAWaitOutlastsAFailedPoll(t *testing.T) {
	polls := make(chan codes.Code, 4)
	c := dial(t, withTokens(t, serve(t, func(stream grpc.ServerStream, _ rawMessage) error {
		operation := withText("operations/1")
		if path, _ := grpc.MethodFromServerStream(stream); path == getOperation {
			if code := <-polls; code != codes.OK {
				return status.Error(code, "not now")
			}
			md, _ := metadata.FromIncomingContext(stream.Context())
			if md["authorization"][0] != "Bearer long-token-2" || md["x-goog-request-params"][0] != "name=operations%2F1" {
				return status.Errorf(codes.InvalidArgument, "%v", md)
			}
			*operation = append(*operation, 0x18, 1) // done
		}
		return stream.SendMsg(operation)
	})), roomy())
	for _, code := range []codes.Code{codes.Unauthenticated, codes.ResourceExhausted, codes.OK, codes.NotFound} {
		polls <- code
	}
	if got := say(t.Context(), c, "S_Start", `{}`); got != "{}" {
		t.Errorf("got %s", got)
	}
	contains(t, say(t.Context(), c, "S_Start", `{}`), `"operations/1" was started`, "NOT_FOUND")
}

func TestAStreamThatTheDeadlineCutsGivesWhatCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := bufconn.Listen(1 << 20)
		serveOn(t, listener, func(stream grpc.ServerStream, request rawMessage) error {
			_ = stream.SendMsg(&request)
			<-stream.Context().Done()
			return nil
		})
		inMemory := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) })
		c := dial(t, entry(t, "grpc://127.0.0.1:1"), roomy(), inMemory)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		contains(t, say(ctx, c, "S_Watch", `{"text":"a"}`), `"responses":[{"text":"a"`, "deadline was near")
	})
}

func TestAnOddValueIsNoted(t *testing.T) {
	c := dial(t, serve(t, func(stream grpc.ServerStream, _ rawMessage) error { return stream.SendMsg(withText("a\xff")) }), roomy())
	contains(t, say(t.Context(), c, "S_Call", `{}`), "\"text\":\"a\uFFFD\"", "M.text had text that is not UTF-8")
}

type oneService string

func (s oneService) GetServiceInfo() map[string]grpc.ServiceInfo {
	return map[string]grpc.ServiceInfo{string(s): {}}
}

func TestReflectionFindsExtensionsInOtherFiles(t *testing.T) {
	sources := map[string]string{
		"m.proto":    `syntax = "proto2"; message M { extensions 9; } service S { rpc Call(M) returns (M); }`,
		"note.proto": `syntax = "proto2"; package more; message Note { optional string text = 1; }`,
		"ext.proto":  `syntax = "proto2"; package more; import "m.proto"; import "note.proto"; extend M { optional Note note = 9; }`,
	}
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}}
	compiled, err := compiler.Compile(t.Context(), "m.proto", "note.proto", "ext.proto")
	if err != nil {
		t.Fatal(err)
	}
	files, extensions := new(protoregistry.Files), new(protoregistry.Types)
	for _, file := range compiled {
		_ = files.RegisterFile(file)
	}
	_ = extensions.RegisterExtension(dynamicpb.NewExtensionType(compiled[2].Extensions().Get(0)))
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request emptypb.Empty
		_ = stream.RecvMsg(&request)
		return stream.SendMsg(&request)
	}))
	rpb.RegisterServerReflectionServer(server, reflection.NewServerV1(reflection.ServerOptions{
		Services: oneService("S"), DescriptorResolver: files, ExtensionResolver: extensions,
	}))
	listener := listen(t, "tcp", "127.0.0.1:0")
	run(t, server, listener)
	c := dial(t, config.Server{URL: "grpc://" + listener.Addr().String(), Methods: []string{"*"}, PollInterval: time.Hour}, roomy())
	const message = `{"[more.note]":{"text":"a"}}`
	if got := say(t.Context(), c, "S_Call", message); got != message {
		t.Errorf("got %s", got)
	}
}

func TestATypeInAFileThatNoServiceImports(t *testing.T) {
	s := serve(t, func(stream grpc.ServerStream, _ rawMessage) error {
		packed := protowire.AppendBytes(append(*withText("x/Receipt"), 0x12), *withText("paid"))
		return stream.SendMsg(new(rawMessage(protowire.AppendBytes([]byte{0x18, 1, 0x2a}, packed))))
	})
	s.Descriptors[0] = filepath.Dir(s.Descriptors[0])
	if err := os.WriteFile(filepath.Join(s.Descriptors[0], "receipt.proto"), []byte(`syntax = "proto3"; message Receipt { string state = 1; }`), 0o600); err != nil {
		t.Fatal(err)
	}
	contains(t, say(t.Context(), dial(t, s, roomy()), "S_Start", `{}`), `{"@type":"x/Receipt","state":"paid"}`)
}
