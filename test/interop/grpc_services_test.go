package interop_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	channelz "google.golang.org/grpc/channelz/service"
	"google.golang.org/grpc/interop"
	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/reflection"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

// exchange is a call for calls.mjs, and parts of the line that it must print.
type exchange struct {
	call string
	want []string
}

// callService has an official TypeScript client make calls through `mcp-grpc stdio`, and returns the tool list.
func callService(t *testing.T, client string, flags []string, exchanges ...exchange) string {
	t.Helper()
	var calls []string
	for _, e := range exchanges {
		calls = append(calls, e.call)
	}
	args := []string{filepath.Join(harness.Root(), "test", "peers", "calls.mjs"), client, "[" + strings.Join(calls, ",") + "]", harness.Binary(t), "stdio"}
	lines := strings.Split(run(t, "node", append(args, flags...)...), "\n")
	for i, e := range exchanges {
		contains(t, lines[i+1], e.want...)
	}
	return lines[0]
}

// moduleDir fetches a Go module for its files, and leaves this module's go.sum alone.
func moduleDir(t *testing.T, module string) string {
	var found struct{ Dir string }
	if err := json.Unmarshal([]byte(run(t, "go", "-C", t.TempDir(), "mod", "download", "-json", module)), &found); err != nil {
		t.Fatal(err)
	}
	return found.Dir
}

func startEtcd(t *testing.T) (address string) {
	address, peer := testport.Reserve(t), "http://"+testport.Reserve(t)
	log := new(harness.Log)
	etcd := exec.CommandContext(t.Context(), "etcd", "--data-dir", filepath.Join(t.TempDir(), "data"),
		"--listen-client-urls", "http://"+address, "--advertise-client-urls", "http://"+address,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	etcd.Stderr = log
	if err := etcd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = etcd.Wait() }) // the test's end kills it
	log.Await(t, "ready to serve client requests")
	return address
}

// TestEtcd uses a server that has no reflection, by its own .proto files as they come: they import gogoproto, which is not there.
func TestEtcd(t *testing.T) {
	files := []string{"--method", "etcdserverpb.*", "--descriptors", moduleDir(t, "go.etcd.io/etcd/api/v3@v3.5.37")}
	const key, blue, green = `{"text":"/config/mode"}`, `"value":{"text":"blue"}`, `"value":{"text":"grün"}`
	for _, client := range []string{"v1", "v2"} {
		t.Run(client, func(t *testing.T) {
			address := startEtcd(t)
			etcdctl := func(args ...string) string {
				return run(t, "etcdctl", append([]string{"--endpoints", address}, args...)...)
			}
			etcdctl("put", "/config/owner", "Zoë")
			tools := callService(t, client, append([]string{"--url", "grpc://" + address}, files...),
				exchange{`{"name":"KV_Put","arguments":{"key":"/config/junk","value":"blue"}}`, []string{"error", "key: is bytes", `{"text": "…"}`, `{"base64": "…"}`}},
				exchange{`{"name":"Lease_LeaseGrant","arguments":{"ID":"9007199254740993","TTL":600}}`, []string{`"ID":"9007199254740993"`}},
				exchange{`{"name":"KV_Put","arguments":{"key":` + key + `,` + blue + `,"lease":"9007199254740993"}}`, []string{`"revision":"3"`}},
				exchange{
					`{"name":"KV_Range","arguments":{"key":{"text":"/config/"},"rangeEnd":{"text":"/config0"}}}`,
					[]string{`"key":` + key, blue, `"lease":"9007199254740993"`, `"value":{"text":"Zoë"}`, `"count":"2"`},
				},
				exchange{
					`{"name":"Watch_Watch","arguments":{"requests":[{"create_request":{"key":` + key + `}}],"_maxResponses":2},
					"meanwhile":{"name":"KV_Put","arguments":{"key":` + key + `,` + green + `}}}`,
					[]string{`"created":true`, `"type":"PUT"`, green, `"truncated"`},
				},
				exchange{`{"name":"KV_Txn","arguments":{"success":[{"requestTxn":{"success":[{"requestRange":{"key":` + key + `}}]}}]}}`, []string{`"responseTxn"`, green}},
				exchange{`{"name":"KV_Range","arguments":{"key":` + key + `,"revision":"99"}}`, []string{`error {"code":"OUT_OF_RANGE"`}},
				exchange{`{"name":"KV_Range","arguments":{"sortOrder":"UP"}}`, []string{"error", "sortOrder", "ASCEND"}})
			contains(t, tools, "Put puts the given key into the key-value store.")
			if got := strings.Fields(etcdctl("get", "", "--prefix")); strings.Join(got, " ") != "/config/mode grün /config/owner Zoë" {
				t.Errorf("etcdctl shows %q", got)
			}
			contains(t, etcdctl("get", "/config/mode", "--rev", "3"), "blue")
		})
	}
}

// TestInteropService calls each kind of method on grpc-go's interop server, found by reflection.
func TestInteropService(t *testing.T) {
	server, listener := grpc.NewServer(), harness.Listen(t)
	grpc_testing.RegisterTestServiceServer(server, interop.NewTestServer())
	channelz.RegisterChannelzServiceToServer(server)
	reflection.Register(server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	defer serving.Wait()
	defer server.Stop()
	const one, two = `{"payload":{"type":"COMPRESSABLE","body":{"base64":"AA=="}}`, `{"payload":{"type":"COMPRESSABLE","body":{"base64":"AAA="}}`
	for _, client := range []string{"v1", "v2"} {
		t.Run(client, func(t *testing.T) {
			tools := callService(t, client, []string{"--url", "grpc://" + listener.Addr().String(), "--method", "*", "--method", "grpc.channelz.*/GetServers"},
				exchange{`{"name":"TestService_EmptyCall"}`, []string{"{}"}},
				exchange{`{"name":"TestService_UnaryCall","arguments":{"responseSize":1}}`, []string{one}},
				exchange{`{"name":"TestService_StreamingOutputCall","arguments":{"responseParameters":[{"size":1},{"size":2}]}}`, []string{`{"responses":[` + one, two}},
				exchange{`{"name":"TestService_StreamingInputCall","arguments":{"requests":[` + one + `},` + two + `}]}}`, []string{`"aggregatedPayloadSize":3`}},
				exchange{`{"name":"TestService_FullDuplexCall","arguments":{"requests":[{"responseParameters":[{"size":1}]},{"responseParameters":[{"size":2}]}]}}`, []string{one, two}},
				exchange{`{"name":"TestService_HalfDuplexCall","arguments":{"requests":[{"responseParameters":[{"size":2}]}]}}`, []string{two}},
				exchange{`{"name":"TestService_UnaryCall","arguments":{"responseStatus":{"code":7,"message":"no"}}}`, []string{`error {"code":"PERMISSION_DENIED","message":"no"}`}},
				exchange{`{"name":"TestService_UnimplementedCall"}`, []string{`error {"code":"UNIMPLEMENTED"`}},
				exchange{`{"name":"Channelz_GetServers"}`, []string{`"lastCallStartedTimestamp":"2`}})
			if strings.Contains(tools, "ServerReflection") || strings.Contains(tools, "GetTopChannels") {
				t.Errorf("* matches reflection or channelz: %.500s", tools)
			}
		})
	}
}
