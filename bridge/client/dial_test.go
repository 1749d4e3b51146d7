package client_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func dial(t *testing.T, address string) *grpc.ClientConn {
	t.Helper()
	conn, err := client.Dial(address, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Dial connects only on first use, so no address here is ever reached.
func TestDialChecksItsOptions(t *testing.T) {
	junk := filepath.Join(t.TempDir(), "junk")
	if err := os.WriteFile(junk, []byte("junk"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		address string
		options client.Options
		want    string
	}{
		{"bridge.invalid:1", client.Options{}, ""},
		{"bridge.invalid:1", client.Options{Token: "t"}, "plain text"},
		{"grpc://bridge.invalid:1", client.Options{Token: "t"}, ""},
		{"grpcs://bridge.invalid:1/", client.Options{Token: "t"}, ""},
		{"localhost:1", client.Options{Token: "t"}, ""},
		{"[::1]:1", client.Options{Token: "t"}, ""},
		{"", client.Options{}, "no address"},
		{"http://localhost:1", client.Options{}, "no address"},
		{"grpc://localhost:1/demo", client.Options{}, "no address"},
		{"localhost:1", client.Options{MaxMessageBytes: -1}, "negative"},
		{"localhost:1", client.Options{Token: "a\nb"}, "header"},
		{"grpc://localhost:1", client.Options{CAFile: junk}, "need TLS"},
		{"localhost:1", client.Options{CAFile: junk}, "no PEM"},
		{"localhost:1", client.Options{CAFile: junk + "x"}, "reading the CA file"},
		{"localhost:1", client.Options{CertFile: junk}, "needs both"},
		{"localhost:1", client.Options{CertFile: junk, KeyFile: junk}, "reading the client certificate"},
	} {
		conn, err := client.Dial(c.address, c.options)
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("Dial(%q, %+v) = %v, want %q", c.address, c.options, err, c.want)
		}
	}
}

func TestDefaultPorts(t *testing.T) {
	for address, want := range map[string]string{
		"grpc://bridge.invalid": "dns:///bridge.invalid:50051", "grpcs://[::1]/": "dns:///[::1]:443", "grpc://unix:1": "dns:///unix:1",
	} {
		if got := dial(t, address).CanonicalTarget(); got != want {
			t.Errorf("%s is %s, want %s", address, got, want)
		}
	}
}

func TestServiceConfigNamesOnlyReads(t *testing.T) {
	var config struct {
		MethodConfig []struct {
			Name []struct{ Service, Method string }
		}
	}
	if err := json.Unmarshal([]byte(client.ServiceConfig()), &config); err != nil {
		t.Fatal(err)
	}
	reads := regexp.MustCompile(`^(List|Get|Read|Discover$|Complete$)`)
	for _, methods := range config.MethodConfig {
		for _, name := range methods.Name {
			_, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name.Service + "." + name.Method))
			if err != nil || !reads.MatchString(name.Method) {
				t.Errorf("%v is no method that only reads (%v)", name, err)
			}
		}
	}
}

func TestListsAreRetriedAndCallsAreNot(t *testing.T) {
	var attempts atomic.Int32
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		attempts.Add(1)
		// A refusal that overtakes the request makes grpc-go report EOF in place of the status.
		_ = stream.RecvMsg(new(pb.CloseSessionResponse))
		return status.Error(codes.Unavailable, "not now")
	}))
	listener := harness.Listen(t)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	ctx, conn := harness.Context(t), dial(t, listener.Addr().String())
	expect := func(want int32) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if got := attempts.Swap(0); got != want || status.Code(err) != codes.Unavailable {
				t.Errorf("%d attempts and %v, want %d and UNAVAILABLE", got, err, want)
			}
		}
	}
	expect(4)(pb.NewToolServiceClient(conn).ListTools(ctx, &pb.ListToolsRequest{}))
	expect(1)(pb.NewToolServiceClient(conn).CallTool(ctx, &pb.CallToolRequest{}))
	expect(1)(client.Call(ctx, conn, &pb.CallToolRequest{}, client.Callbacks{}))
}
