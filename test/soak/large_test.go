//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

const (
	messageBytes = 4 << 20
	budgetBytes  = 8 * messageBytes
	largeCallers = 64
)

// TestManyLargeMessages sends eight times limits.maxBufferedBytes at once, and holds the
// growth of the bridge's memory to the bounds that docs/performance.md states. No caller
// reads its reply before all of them have begun, which is the worst case.
func TestManyLargeMessages(t *testing.T) {
	const all = largeCallers * messageBytes
	large := strings.Repeat("x", messageBytes)
	request, reply := `{"bytes":1,"pad":"`+large+`"}`, fmt.Sprintf(`{"bytes":%d}`, messageBytes)
	for _, c := range []struct {
		name, arguments, result string
		begin                   func(ctx context.Context, t *testing.T, e harness.Endpoint, arguments string) (finish func() (string, error))
		bound                   float64
	}{
		{"HTTP requests", request, "x", beginHTTP, 8 * budgetBytes},
		// The budget covers neither a gRPC message until it has arrived, nor replies.
		{"gRPC requests", request, "x", beginGRPC, 5 * all},
		{"HTTP replies", reply, large, beginHTTP, 5 * all},
		{"gRPC replies", reply, large, beginGRPC, 5 * all},
	} {
		t.Run(c.name, func(t *testing.T) {
			defer web.CloseIdleConnections()
			program := harness.Server(harness.Modern)
			servers := object{"s": object{"command": program.Command, "args": program.Args}}
			bridge := harness.Serve(t, nil, "--config", configFile(t, servers, object{"maxBufferedBytes": budgetBytes, "maxMessageBytes": 2 * messageBytes}))
			ctx := harness.Context(t)
			if _, err := c.begin(ctx, t, bridge.Endpoint, `{"bytes":1}`)(); err != nil {
				t.Fatal(err)
			}
			before, _, err := proc.Memory(bridge.Cmd.Process.Pid)
			if err != nil {
				t.Fatal(err)
			}
			var begun, ended sync.WaitGroup
			var served atomic.Int64
			begun.Add(largeCallers)
			for range largeCallers {
				ended.Go(func() {
					finish := c.begin(ctx, t, bridge.Endpoint, c.arguments)
					begun.Done()
					begun.Wait()
					result, err := finish()
					if refused := new(failure); err == nil && strings.Contains(result, `"`+c.result+`"`) {
						served.Add(1)
					} else if !errors.As(err, &refused) || refused.reason != "TOO_MANY_CALLS" || refused.mayHaveRun {
						t.Errorf("neither a result nor a clear refusal: %.100q, %v", result, err)
					}
				})
			}
			ended.Wait()
			_, peak, err := proc.Memory(bridge.Cmd.Process.Pid)
			grown := peak - before
			t.Logf("%d of %d served; grew by %.0f MiB: %.1f × the budget, %.1f × the messages", served.Load(), largeCallers, grown/(1<<20), grown/budgetBytes, grown/all)
			if err != nil || served.Load() == 0 || grown > c.bound {
				t.Errorf("want some served, within %.0f MiB (%v)", c.bound/(1<<20), err)
			}
			if _, err := c.begin(ctx, t, bridge.Endpoint, c.arguments)(); err != nil {
				t.Errorf("afterwards, one alone: %v", err)
			}
		})
	}
}

func beginHTTP(ctx context.Context, _ *testing.T, e harness.Endpoint, arguments string) func() (string, error) {
	resp, err := send(ctx, http.MethodPost, e.HTTP+"/v1/servers/s/tools/big:call", []byte(`{"arguments":`+arguments+`}`), nil)
	return func() (string, error) {
		if err != nil {
			return "", err
		}
		body, err := readREST(ctx, resp)
		return string(body), err
	}
}

func beginGRPC(ctx context.Context, t *testing.T, e harness.Endpoint, arguments string) func() (string, error) {
	conn := e.Dial(t, grpc.WithStaticStreamWindowSize(64<<10))
	stream, err := conn.NewStream(ctx, new(grpc.StreamDesc), pb.ToolService_CallTool_FullMethodName)
	if err == nil {
		// RecvMsg tells why either of these failed.
		_ = stream.SendMsg(&pb.CallToolRequest{Name: "big", ArgumentsJson: arguments})
		_, _ = stream.Header()
	}
	return func() (string, error) {
		var reply pb.CallToolResponse
		if err == nil {
			err = stream.RecvMsg(&reply)
		}
		if err != nil {
			return "", fromStatus(ctx, err)
		}
		text, err := textOf(reply.GetResult())
		return `"` + text + `"`, err
	}
}
