package telemetry

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestNoExportOutlivesAShutdownThatGaveUp(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	ended := make(chan struct{})
	silent := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		defer close(ended)
		giveUp()
		<-stream.Context().Done()
		return nil
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = silent.Serve(listener) }()
	defer silent.Stop()

	telemetry := open(t, config.Config{Tracing: config.Tracing{Endpoint: "http://" + listener.Addr().String()}}, io.Discard)
	telemetry.run(call("echo"))
	if err := telemetry.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Error("the export goes on")
	}
}
