package compatible_test

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
	"github.com/mcp-grpc/mcp-grpc/internal/valkeytest"
)

func startValkey(t *testing.T) (address string) {
	address = testport.Reserve(t)
	valkeytest.Start(t, filepath.Join(t.TempDir(), "s"), "--bind", "127.0.0.1", "--port", address[len("127.0.0.1:"):])
	return address
}

func TestKeysAreSharedWithAReplica(t *testing.T) {
	bothWays(t, "runner", func(t *testing.T, runnerBinary, otherBinary string) {
		address := startValkey(t)
		env, journal := []string{"MCP_GRPC_CLUSTER_KEY=the-cluster-key-of-this-test", "MCP_GRPC_REDIS=redis://" + address}, harness.NewJournal(t)
		servers := eras("-journal", string(journal))
		runner, other := serve(t, runnerBinary, servers, env...), serve(t, otherBinary, servers, env...)

		call := func(b bridge, status int, want, tag string) {
			b.expect(status, want, "POST", "/tools/modern/slow", `{"ms": 500, "tag": "`+tag+`"}`, "Idempotency-Key", "k")
		}
		var first sync.WaitGroup
		first.Go(func() { call(runner, 200, "once", "once") })
		journal.Await(t, "run slow", 1)
		call(other, 200, "once", "once")
		call(other, 422, "IDEMPOTENCY_KEY_REUSED", "another")
		if first.Wait(); len(journal.Lines("run slow")) != 1 {
			t.Errorf("it ran %d times", len(journal.Lines("run slow")))
		}
	})
}
