package interop_test

import (
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestGrpcurlAmongTenThousandTools(t *testing.T) {
	const tools, service = 10_000, "mcpgrpc.tools.s0.v1.Tools"
	b := harness.Start(t, harness.ManyTools(t, 1, tools))
	must(b.Check(t.Context()))(t)
	contains(t, run(t, "grpcurl", "-plaintext", b.GRPC, "list"), service)
	if got := strings.Count(run(t, "grpcurl", "-plaintext", b.GRPC, "describe", service), "rpc GetRecord"); got != tools {
		t.Errorf("it describes %d methods", got)
	}
	contains(t, run(t, "grpcurl", "-plaintext", b.GRPC, "describe", "mcpgrpc.tools.s0.v1.GetRecord9999Request"), "Reads a record.")
	contains(t, run(t, "grpcurl", "-plaintext", "-d", `{"orderEnum":"ORDER_NEWEST"}`, b.GRPC, service+"/GetRecord9999"), "get_record_9999")
}
