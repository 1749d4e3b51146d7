package bridge_test

import (
	"net/http"
	"testing"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// An editor answers in a new HTTP request, so the listeners must stay open for it.
func TestADrainKeepsListeningWhileAQuestionIsOpen(t *testing.T) {
	t.Parallel()
	r := startOne(t, legacy, nil)
	stream := must(r.tools.CallToolInteractive(r.ctx))(t)
	equal(t, stream.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: request("ask", "", formOnly)}}), nil)
	id := must(stream.Recv())(t).GetQuestion().GetId()
	stopped := make(chan struct{})
	go func() { defer close(stopped); r.Stop() }()
	harness.Until(t, "the drain has begun", func() bool {
		_, err := r.sessions.CreateSession(r.ctx, &pb.CreateSessionRequest{})
		return reasonOf(detail(err)) == "SHUTTING_DOWN"
	})
	for range 50 { // each on a new connection
		code, _ := r.Fetch(t, http.MethodGet, "/v1/servers", "")
		equal(t, code, http.StatusOK)
	}
	equal(t, stream.Send(answerStep(id, fromJSON(ada, new(pb.InputResponse)))), nil)
	sameJSON(t, textOf(must(stream.Recv())(t).GetResult()), "["+ada+"]")
	equal(t, stream.CloseSend(), nil)
	<-stopped
}
