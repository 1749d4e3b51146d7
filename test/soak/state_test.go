//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/metadata"

	bridgeclient "github.com/mcp-grpc/mcp-grpc/bridge/client"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

// keeper is one principal on one server. Each of its calls stores a new value and gets the one before.
type keeper struct {
	principal string
	server    *server
	// expected are the values that the server may hold. More than one follows a call whose outcome is unknown.
	expected map[string]bool
}

// TestState has several principals use servers that keep state, with keyed calls, while processes are
// killed and the bridge is reloaded, stopped and killed.
func TestState(t *testing.T) {
	calls := setting(t, "SOAK_CALLS", "10000") / 5
	servers := []*server{{name: "legacy", revision: harness.Legacy}, {name: "modern", revision: harness.Modern}}
	principals := []string{"ada", "bob", "eve", "joe"}
	path, env := filepath.Join(t.TempDir(), "config.json"), []string{"MCP_GRPC_STATE_DIR=" + t.TempDir()}
	for _, server := range servers {
		server.journal = harness.NewJournal(t)
	}
	configure := func(generation int) {
		entries, keys := object{}, object{}
		for _, server := range servers {
			program := harness.Server(server.revision, "-journal", string(server.journal))
			entries[server.name] = object{"command": program.Command, "args": program.Args, "env": object{"GENERATION": fmt.Sprint(generation)}}
		}
		for _, name := range principals {
			keys[name] = strings.Repeat(name, 8)
		}
		text, _ := json.Marshal(object{"mcpServers": entries, "auth": object{"apiKeys": keys}})
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Error(err)
		}
	}
	configure(0)
	bridge := harness.Serve(t, env, "--config", path, "--grpc", testport.Reserve(t))
	quick := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}
	tools := pb.NewToolServiceClient(bridge.Dial(t, grpc.WithConnectParams(grpc.ConnectParams{Backoff: quick, MinConnectTimeout: time.Second})))

	var begun, told, kept atomic.Int64
	due := make(chan struct{}, 1)
	var callers sync.WaitGroup
	for _, principal := range principals {
		for _, server := range servers {
			k := keeper{principal, server, map[string]bool{"": true}}
			callers.Go(func() {
				for n := begun.Add(1); n <= calls && !t.Failed(); n = begun.Add(1) {
					if n%(callsPerFault/2) == 0 {
						due <- struct{}{}
					}
					k.call(t, tools, n, &told, &kept)
				}
			})
		}
	}
	go func() { callers.Wait(); close(due) }()

	random, faults := rand.New(rand.NewPCG(uint64(setting(t, "SOAK_SEED", "1")), 0)), 0
	for range due {
		switch faults++; faults % 5 {
		case 0, 2:
			_ = bridge.Cmd.Process.Signal([]syscall.Signal{syscall.SIGKILL, 0, syscall.SIGTERM}[faults%5])
			<-bridge.Exited
			bridge = harness.Serve(t, env, "--config", path, "--grpc", bridge.GRPC)
		case 3:
			configure(faults)
			_ = bridge.Cmd.Process.Signal(syscall.SIGHUP)
		default:
			victim := servers[random.IntN(len(servers))]
			if pids := victim.processes(); pids != nil {
				victim.signal(pids[random.IntN(len(pids))], syscall.SIGKILL, 0)
			}
		}
	}
	for _, server := range servers {
		ran := map[string]bool{}
		for _, tag := range server.journal.Lines("run keep ") {
			if ran[tag] {
				t.Errorf("the keyed call %s ran twice", tag)
			}
			ran[tag] = true
		}
	}
	t.Logf("%d calls and %d faults: %d calls found their state, and %d were told of a loss", calls, faults, kept.Load(), told.Load())
	if told.Load() == 0 || kept.Load() < calls/2 {
		t.Error("the run shows too little")
	}
}

func (k *keeper) call(t *testing.T, tools pb.ToolServiceClient, n int64, told, kept *atomic.Int64) {
	value := fmt.Sprint(k.principal, ".", n)
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+strings.Repeat(k.principal, 8)), harness.Patience)
	defer cancel()
	request := &pb.CallToolRequest{Server: k.server.name, Name: "keep", ArgumentsJson: fmt.Sprintf(`{"value":%q,"tag":%[1]q}`, value)}
	if n%3 == 0 { // what a call declares must not move it to another process
		request.Context = &pb.RequestContext{Capabilities: &pb.ClientCapabilities{Elicitation: new(pb.ElicitationCapability)}}
	}
	reply, err := bridgeclient.Retry(ctx, func(ctx context.Context) (*pb.CallToolResponse, error) { return tools.CallTool(ctx, request) })
	switch failure := bridgeclient.ErrorOf(err); {
	case err == nil:
		before := reply.GetResult().GetContent()[0].GetText().GetText()
		if !k.expected[before] {
			t.Errorf("%s on %s found %q, and was never told of a loss; want one of %v", value, k.server.name, before, k.expected)
		} else if before != "" {
			kept.Add(1)
		}
		k.expected = map[string]bool{value: true}
	case failure.GetReason() == pb.ErrorReason_ERROR_REASON_SESSION_LOST, failure.GetReason() == pb.ErrorReason_ERROR_REASON_SERVER_DIED:
		told.Add(1)
		k.expected = map[string]bool{"": true}
	case failure.GetReason() == pb.ErrorReason_ERROR_REASON_OWNER_GONE:
		k.expected[value] = true
	default:
		t.Errorf("%s on %s: %v", value, k.server.name, err)
	}
}
