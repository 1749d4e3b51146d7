//go:build linux

package soak

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const callsPerFault = 200

// owns reports whether a process is one of this server's: only those name its journal.
func (s *server) owns(pid int) bool {
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return bytes.HasSuffix(command, []byte("\x00-journal\x00"+s.journal+"\x00"))
}

func (s *server) processes() (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		if pid, _ := strconv.Atoi(filepath.Base(path)); s.owns(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// causeFaults harms a server whenever that is due. The kinds take turns, so that a short run has each.
func (s *soak) causeFaults() {
	random := rand.New(rand.NewPCG(s.seed, 0))
	victims := slices.DeleteFunc(slices.Clone(s.servers), func(s *server) bool { return s.calm })
	kinds := []string{"kill", "stall", "kill", "stop reading", "stall", "kill all", "stall", "kill", "long stall", "kill"}
	var lasting sync.WaitGroup
	defer lasting.Wait()
	turn := 0
	for range s.due {
		victim, kind, pick := victims[random.IntN(len(victims))], kinds[turn%len(kinds)], random.Uint32()
		pause := time.Duration(random.Int64N(int64(300 * time.Millisecond)))
		pids := victim.processes()
		if len(pids) == 0 {
			continue
		}
		if turn++; kind != "kill all" {
			pids = pids[int(pick)%len(pids):][:1]
		}
		s.ledger.caused[kind]++
		for _, pid := range pids {
			lasting.Go(func() {
				switch kind {
				case "kill", "kill all":
					victim.signal(pid, syscall.SIGKILL, 0)
				case "stall":
					victim.signal(pid, syscall.SIGSTOP, pause)
				case "long stall":
					victim.signal(pid, syscall.SIGSTOP, faultedTimeout+pause)
				case "stop reading":
					s.deafen(victim)
				}
			})
		}
	}
}

// signal sends a signal and, after a pause, SIGCONT.
func (s *server) signal(pid int, signal syscall.Signal, pause time.Duration) {
	process, err := os.FindProcess(pid) // a handle, which no later process with this id inherits
	if err != nil {
		return
	}
	defer func() { _ = process.Release() }()
	if s.owns(pid) && process.Signal(signal) == nil {
		time.Sleep(pause)
		_ = process.Signal(syscall.SIGCONT) // it may have ended
	}
}

// deafen makes the server's shared process stop reading for good, and fills its pipe.
func (s *soak) deafen(victim *server) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	defer time.AfterFunc(harness.Patience, cancel).Stop()
	tools := pb.NewToolServiceClient(s.conn)
	// Either may meet another fault, and the calls around them are the ones that are judged.
	_, _ = tools.CallTool(ctx, &pb.CallToolRequest{Server: victim.name, Name: "deafen"})
	_, _ = tools.CallTool(ctx, &pb.CallToolRequest{Server: victim.name, Name: "echo", ArgumentsJson: `{"pad":"` + padding + `"}`})
}
