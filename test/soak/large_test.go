//go:build linux

package soak

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

const (
	mib   = 1 << 20
	tenMB = 10_000_000
	// What a message may cost for each of its bytes, as docs/limits.md says: of any shape, and mostly strings.
	anyShape, longStrings = 20, 5
)

// limits are the limits of the formula.
type limits struct{ buffered, message, calls int }

var defaultLimits = limits{256 * mib, 64 * mib, 10_000}

// peak is the formula of docs/limits.md, less what the idle bridge has.
func (l limits) peak(cost, open int) int { return 32*mib + cost*(l.buffered+2*l.message) + 2*mib*open }

// startCapped starts a bridge whose memory may grow by allowed bytes until the test ends. Far past
// that, the kernel refuses it more.
func startCapped(t *testing.T, l limits, allowed int, url string) *harness.Process {
	self, _ := os.Executable()
	server := object{"command": self, "args": []string{largeServerArgument}}
	if url != "" {
		server = object{"url": url}
	}
	bridge := harness.Serve(t, nil, "--config", configFile(t, object{"s": server},
		object{"maxBufferedBytes": l.buffered, "maxMessageBytes": l.message, "maxCalls": l.calls}))
	expect(t, bridge, viaTools("take", []byte("{}")), "")
	pid := bridge.Cmd.Process.Pid
	before, _, err := proc.Memory(pid)
	const mappedOnly = 512 * mib // thread stacks, and heap that is never touched
	limit := uint64(mappedOnly + 2*allowed)
	if err = errors.Join(err, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		web.CloseIdleConnections()
		_, peak, err := proc.Memory(pid)
		spent, _ := proc.CPU(pid)
		t.Logf("grew by %.0f MiB of %d allowed, in %.2f s of CPU", (peak-before)/mib, allowed/mib, spent.Seconds())
		if err != nil || peak-before > float64(allowed) {
			t.Errorf("the bridge is past its bound, or has died: %v", err)
		}
	})
	return bridge
}

// reasonOf returns the reason of a clear error, and "" for none.
func reasonOf(err error) string {
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.reason
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func expect(t *testing.T, bridge *harness.Process, call begin, reason string) (size int) {
	t.Helper()
	size, err := call(harness.Context(t), t, bridge.Endpoint)()
	if reasonOf(err) != reason {
		t.Errorf("got %v, want %s", err, cmp.Or(reason, "a result"))
	}
	return size
}

func list(item string, size int) []byte { return shape{`{"v":[`, item, `]}`, size}.text() }

func text(size int) []byte { return shape{`{"v":"`, "x", `"}`, size}.text() }

func structured(item string, size int) shape {
	return shape{`"result":{"content":[],"structuredContent":{"v":[`, item, `]}}`, size}
}

func textResult(size int) shape {
	return shape{`"result":{"content":[{"type":"text","text":"`, "x", `"}]}`, size}
}

// asking returns a call whose response is s.
func asking(via caller, s shape) begin { return via("make", []byte(s.asArguments())) }

// TestOneLargeMessage holds a message of each costly shape to 20 times its size.
func TestOneLargeMessage(t *testing.T) {
	size := int(setting(t, "SOAK_MESSAGE_BYTES", "4000000"))
	result := func(before, item, after string) shape { return shape{`"result":{` + before, item, after + `}`, size} }
	numbers, objects := structured("1,", size), structured(`{"a":1},`, tenMB)
	meta, blocks := result(`"_meta":{"v":[`, "1,", "]}"), result(`"content":[`, `{"type":"text","text":""},`, "]")
	empty, wide := result(`"content":[`, "{},", "]"), result("", `"#":1,`, "")
	wideMeta := result(`"_meta":{`, `"#":1,`, "}")
	failed := shape{`"error":{"code":1,"message":"m","data":[`, "1,", "]}", size}
	for _, c := range []struct {
		name   string
		size   int
		call   func() begin
		reason string
	}{
		{"numbers where strings are wanted", tenMB, func() begin { return viaTools("strings", list("1,", tenMB)) }, "INVALID_ARGUMENTS"},
		{"unique items", tenMB, func() begin { return viaTools("unique", list("#,", tenMB)) }, ""},
		{"objects as a Struct", tenMB, func() begin { return asking(viaGRPC, objects) }, ""},
		{"a Struct past the largest message", 13e6, func() begin { return asking(viaGRPC, structured("1,", 13e6)) }, "REPLY_TOO_LARGE"},
		{"numbers as a Struct", size, func() begin { return asking(viaGRPC, numbers) }, ""},
		{"numbers from a typed method", size, func() begin { return asking(viaTyped, numbers) }, ""},
		{"numbers in a Struct of arguments", size, func() begin { return viaStruct("take", list("1,", size)) }, ""},
		{"numbers to a typed method", size, func() begin { return viaTyped("take", list("1,", size)) }, ""},
		{"_meta on gRPC", size, func() begin { return asking(viaGRPC, meta) }, ""},
		{"_meta on REST", size, func() begin { return asking(viaREST, meta) }, ""},
		{"short blocks on gRPC", size, func() begin { return asking(viaGRPC, blocks) }, ""},
		{"short blocks on REST", size, func() begin { return asking(viaREST, blocks) }, ""},
		{"empty blocks on REST", size, func() begin { return asking(viaREST, empty) }, ""},
		{"empty blocks from a typed method", size, func() begin { return asking(viaTyped, empty) }, ""},
		{"many members on gRPC", size, func() begin { return asking(viaGRPC, wide) }, ""},
		{"many members on REST", size, func() begin { return asking(viaREST, wide) }, ""},
		{"many members on MCP", size, func() begin { return asking(viaMCP, wide) }, ""},
		{"many members of _meta on REST", size, func() begin { return asking(viaREST, wideMeta) }, ""},
		{"many members of _meta on MCP", size, func() begin { return asking(viaMCP, wideMeta) }, ""},
		{"many arguments on MCP", size, func() begin { return viaMCP("take", shape{"{", `"#":1,`, "}", size}.text()) }, ""},
		{"many arguments in a Struct", size, func() begin { return viaStruct("take", shape{"{", `"#":1,`, "}", size}.text()) }, ""},
		{"an error's data on gRPC", size, func() begin { return asking(viaGRPC, failed) }, "SERVER_ERROR"},
		{"an error's data on REST", size, func() begin { return asking(viaREST, failed) }, "SERVER_ERROR"},
		{"a long batch", size, func() begin { return postTo("/mcp", shape{"[", "1,", "]", size}.text(), nil) }, "400"},
		{"numbers outside the arguments", size, func() begin {
			return postTo("/v1/servers/s/tools/take:call", fmt.Appendf(nil, `{"extra":%s}`, list("1,", size)), nil)
		}, "REQUEST_TOO_LARGE"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			expect(t, startCapped(t, defaultLimits, anyShape*c.size, ""), c.call(), c.reason)
		})
	}
}

// crowd makes calls at once, and returns how many were served. Each of the others must be refused before it ran.
func crowd(t *testing.T, bridge *harness.Process, callers int, call begin) int {
	var group sync.WaitGroup
	var served atomic.Int64
	for range callers {
		group.Go(func() {
			_, err := call(harness.Context(t), t, bridge.Endpoint)()
			if refused := new(failure); err == nil {
				served.Add(1)
			} else if !errors.As(err, &refused) || refused.reason != "TOO_MANY_CALLS" || refused.mayHaveRun {
				t.Errorf("neither a result nor a clear refusal: %v", err)
			}
		})
	}
	group.Wait()
	return int(served.Load())
}

var callers = map[string]caller{
	"gRPC": viaGRPC, "typed": viaTyped, "TransportService": viaTransport, "REST": viaREST, "tools": viaTools, "MCP": viaMCP,
}

func TestManyLargeRequests(t *testing.T) {
	l := limits{32 * mib, 10 * mib, 4}
	for name, via := range callers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			count := 100
			if name == "TransportService" { // it reads each frame in turn, and a session is a process
				count = 30
			}
			bridge, call := startCapped(t, l, l.peak(longStrings, count), ""), via("take", text(tenMB))
			if crowd(t, bridge, count, call) == 0 {
				t.Error("none was served")
			}
			expect(t, bridge, call, "")
		})
	}
}

// Replies that are read wait for room, and none fails.
func TestManyLargeReplies(t *testing.T) {
	l := limits{8 * mib, 4 * mib, 100}
	const count = 30
	run := func(t *testing.T, via caller, url string) {
		if crowd(t, startCapped(t, l, l.peak(longStrings, 0), url), count, asking(via, textResult(3*mib))) != count {
			t.Error("some were refused")
		}
	}
	for name, via := range callers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, via, "")
		})
	}
	t.Run("from a server on HTTP", func(t *testing.T) {
		t.Parallel()
		server := httptest.NewServer(http.HandlerFunc(serveLargeOnHTTP))
		t.Cleanup(server.Close)
		run(t, viaGRPC, server.URL)
	})
	t.Run("eight Structs", func(t *testing.T) {
		t.Parallel()
		if crowd(t, startCapped(t, defaultLimits, anyShape*8*tenMB, ""), 8, asking(viaGRPC, structured(`{"a":1},`, tenMB))) != 8 {
			t.Error("some were refused")
		}
	})
}

// Callers that never read are cut off once others need their room.
func TestRepliesThatNobodyReads(t *testing.T) {
	for name, c := range map[string]struct {
		limits
		count int
	}{
		"gRPC": {limits{256 * mib, 10 * mib, 8}, 100},
		"REST": {limits{32 * mib, 10 * mib, 8}, 8}, "MCP": {limits{32 * mib, 10 * mib, 8}, 8}, "TransportService": {limits{32 * mib, 10 * mib, 8}, 8},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cost := longStrings
			if name == "gRPC" {
				cost = 3 // so that the bound is below what all 100 would take
			}
			bridge, call := startCapped(t, c.limits, c.peak(cost, c.calls), ""), asking(callers[name], textResult(tenMB))
			var unread []func() (int, error)
			for range c.count {
				unread = append(unread, call(harness.Context(t), t, bridge.Endpoint))
			}
			if size := expect(t, bridge, call, ""); size < tenMB {
				t.Errorf("a caller that reads got %d bytes", size)
			}
			whole := 0
			for _, finish := range unread {
				if size, err := finish(); err == nil && size < tenMB {
					t.Errorf("a reply that was cut at %d bytes looks whole", size)
				} else if err == nil {
					whole++
				}
			}
			if whole*tenMB > c.buffered {
				t.Errorf("%d replies were still held", whole)
			}
		})
	}
}

func hostOf(bridge *harness.Process) string { return strings.TrimPrefix(bridge.HTTP, "http://") }
