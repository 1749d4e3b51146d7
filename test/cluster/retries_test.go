//go:build linux

package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// TestKeyedCallsRunOnce is the fault run for idempotency keys. Each call's first caller hangs up, two
// others retry it at once on any replica, and halfway one replica is killed with calls in progress.
func TestKeyedCallsRunOnce(t *testing.T) {
	t.Parallel()
	const calls, callers, victim = 600, 24, 0
	r := &rig{t: t, dir: t.TempDir(), valkeyAddress: freeAddress()}
	startValkey(t, r.valkeyAddress)
	var journals []harness.Journal
	var replicas []pb.ToolServiceClient
	for range 3 {
		journal, servers := harness.NewJournal(t), object{}
		for name, revision := range map[string]string{"legacy": harness.Legacy, "modern": harness.Modern} {
			program := harness.Server(revision, "-journal", string(journal))
			servers[name] = object{"command": program.Command, "args": program.Args}
		}
		r.dir = t.TempDir()
		write(t, filepath.Join(r.dir, "config.json"), string(must(json.Marshal(object{"mcpServers": servers}))))
		p := r.startReplica()
		r.replicas, journals, replicas = append(r.replicas, p), append(journals, journal), append(replicas, pb.NewToolServiceClient(p.Dial(t)))
	}
	call := func(ctx context.Context, replica int, server, tool, tag string) (string, error) {
		reply, err := replicas[replica].CallTool(client.WithIdempotencyKey(ctx, tag),
			&pb.CallToolRequest{Server: server, Name: tool, ArgumentsJson: `{"ms":40,"tag":"` + tag + `"}`})
		if err != nil {
			return "", err
		}
		return reply.GetResult().GetContent()[0].GetText().GetText(), nil
	}

	var all sync.WaitGroup
	all.Go(func() { _, _ = call(t.Context(), victim, "modern", "hang", "held") })
	journals[victim].Await(t, "run hang held", 1)
	var begun, hungUp atomic.Int64
	var endings [calls][2]error
	for range callers {
		all.Go(func() {
			for n := begun.Add(1) - 1; n < calls; n = begun.Add(1) - 1 {
				if n == calls/2 {
					signal(t, r.replicas[victim].Cmd.Process, syscall.SIGKILL)
				}
				random := rand.New(rand.NewPCG(1, uint64(n)))
				tag, server := fmt.Sprintf("call-%04d", n), []string{"legacy", "modern"}[n%2]
				ctx, hangUp := context.WithCancel(t.Context())
				timer := time.AfterFunc(time.Duration(random.IntN(40))*time.Millisecond, hangUp)
				if _, err := call(ctx, random.IntN(3), server, "slow", tag); err != nil && ctx.Err() != nil {
					hungUp.Add(1)
				}
				timer.Stop()
				hangUp()
				var retries sync.WaitGroup
				for i := range 2 {
					replica := random.IntN(3)
					retries.Go(func() {
						text, err := client.Retry(harness.Context(t), func(ctx context.Context) (string, error) {
							replica = (replica + 1) % 3
							return call(ctx, replica, server, "slow", tag)
						})
						if endings[n][i] = err; err == nil && text != tag {
							t.Errorf("%s got the result of %s", tag, text)
						}
					})
				}
				retries.Wait()
			}
		})
	}
	all.Wait()

	ranOn, lost := map[string][]int{}, 0
	for replica, journal := range journals {
		for _, tag := range journal.Lines("run slow ") {
			ranOn[tag] = append(ranOn[tag], replica)
		}
	}
	for n, errs := range endings {
		tag := fmt.Sprintf("call-%04d", n)
		failed := slices.DeleteFunc(errs[:], func(err error) bool { return err == nil })
		if len(ranOn[tag]) > 1 || len(failed) < 2 && len(ranOn[tag]) == 0 {
			t.Errorf("%s ran on the replicas %v", tag, ranOn[tag])
		}
		for _, err := range failed {
			e := client.ErrorOf(err)
			if e.GetReason() != pb.ErrorReason_ERROR_REASON_OWNER_GONE || !e.GetMayHaveRun() || len(ranOn[tag]) == 1 && ranOn[tag][0] != victim {
				t.Errorf("%s, which ran on %v, ended with %v", tag, ranOn[tag], err)
			}
		}
		lost += min(len(failed), 1)
	}
	t.Logf("%d calls, %d hang-ups, %d runs, %d lost with their replica", calls, hungUp.Load(), len(ranOn), lost)
	if lost > callers || hungUp.Load() < calls/3 {
		t.Error("more were lost than were in progress, or too few callers hung up")
	}

	_, err := call(harness.Context(t), 1, "modern", "hang", "held")
	if !client.ErrorOf(err).GetMayHaveRun() || len(journals[1].Lines("run hang")) > 0 {
		t.Errorf("the retry of a call that died with its replica: %v", err)
	}
	r.replicas[1].Log.Await(t, "request_id="+client.ErrorOf(err).GetRequestId()+` cause="the replica that took the call`)
}
