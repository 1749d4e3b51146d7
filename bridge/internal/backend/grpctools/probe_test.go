package grpctools

import (
	"context"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

func TestAServiceWhoseStreamsAreAllBusyPassesItsProbe(t *testing.T) {
	busy := make(chan struct{})
	c := dial(t, serve(t, func(stream grpc.ServerStream, request rawMessage) error {
		if method, _ := grpc.Method(stream.Context()); method != grpc_health_v1.Health_Check_FullMethodName {
			close(busy)
			<-stream.Context().Done()
		}
		return echo(stream, request)
	}, grpc.MaxConcurrentStreams(1)), roomy())
	var call sync.WaitGroup
	defer call.Wait()
	calling, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	call.Go(func() { say(calling, c, "S_Call", `{}`) })
	<-busy

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if _, err := c.Handle(ctx, &core.Request{Caller: new(core.Caller), Method: mcp.Discover}); err != nil {
		t.Error(err)
	}
}
