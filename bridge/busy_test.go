package bridge_test

import (
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

func TestAServiceWhoseStreamsAreAllBusyStaysInTheList(t *testing.T) {
	t.Parallel()
	service := testservice.Start(t, "v1", grpc.MaxConcurrentStreams(1))
	server := orders(service)
	server.PollInterval = 100 * time.Millisecond
	r := start(t, harness.One(server))
	must(r.Check(r.ctx))(t)
	must(r.tools.CallToolStream(r.ctx, request("Orders_Hang", `{"tag":"a"}`, "")))(t)
	awaitEvent(t, service, "Hang a")
	// No list has been kept for a caller with these capabilities.
	list := must(r.tools.ListTools(r.ctx, &pb.ListToolsRequest{Context: declare(formOnly)}))(t)
	equal(t, []any{len(list.GetTools()), len(list.GetMissingServers())}, []any{7, 0})
}
