package bridge_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestHealthKnowsExactlyTheServicesThatAreServed(t *testing.T) {
	t.Parallel()
	const key = "the-api-key-of-this-test"
	cfg := bridge.Config{Servers: map[string]config.Server{"my server": harness.Server(modern), "absent": {Command: "no-such-program"}}}
	cfg.Auth.APIKeys = map[string]string{"ada": key}
	b, ctx := harness.Start(t, cfg), harness.Context(t)
	<-b.Ready()
	b.Log.Await(t, "server ready")
	health := healthv1.NewHealthClient(b.Dial(t))
	open := must(health.List(ctx, new(healthv1.HealthListRequest)))(t).GetStatuses()
	all := must(health.List(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key), new(healthv1.HealthListRequest)))(t).GetStatuses()
	for service, want := range map[string]string{
		"": "SERVING", "mcpgrpc.v1.ToolService": "SERVING", "mcpgrpc.v1.TransportService": "SERVING",
		"my server": "SERVING", "mcpgrpc.tools.my_server.v1.Tools": "SERVING", "absent": "NOT_SERVING", "mcpgrpc.tools.absent.v1.Tools": "NOT_SERVING",
	} {
		equal(t, must(health.Check(ctx, &healthv1.HealthCheckRequest{Service: service}))(t).GetStatus().String(), want)
		equal(t, all[service].GetStatus().String(), want)
	}
	equal(t, []any{open[""].GetStatus().String(), open["absent"] == nil, len(all) - len(open)}, []any{"SERVING", true, 4})
	for _, service := range []string{"mcpgrpc.v1.Bogus", "mcpgrpc.v1.Tool", "mcpgrpc.tools.bogus.v1.Tools", "mcpgrpc.tools.absent.v1.Bogus"} {
		_, err := health.Check(ctx, &healthv1.HealthCheckRequest{Service: service})
		equal(t, status.Code(err), codes.NotFound)
		watch := must(health.Watch(ctx, &healthv1.HealthCheckRequest{Service: service}))(t)
		equal(t, must(watch.Recv())(t).GetStatus(), healthv1.HealthCheckResponse_SERVICE_UNKNOWN)
	}
}
