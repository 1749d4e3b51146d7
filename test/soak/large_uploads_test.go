//go:build linux

package soak

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

// upload announces a body, and sends some of it before it reads anything, as Python's urllib does.
func upload(t *testing.T, bridge *harness.Process, header string, announced, sent int) *bufio.Reader {
	t.Helper()
	conn, err := net.Dial("tcp", hostOf(bridge))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_, _ = fmt.Fprintf(conn, "POST /tools/s/take HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n", header, announced)
	if _, err := conn.Write(make([]byte, sent)); err != nil {
		t.Fatalf("the upload broke off: %v", err)
	}
	return bufio.NewReader(conn)
}

func expectStatus(t *testing.T, reply *bufio.Reader, want int) {
	t.Helper()
	resp, err := http.ReadResponse(reply, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != want {
		t.Errorf("got %s %s, %v; want %d", resp.Status, body, err, want)
	}
}

func TestUploadsThatSendNothingHoldNothing(t *testing.T) {
	t.Parallel()
	bridge := startCapped(t, defaultLimits, anyShape*tenMB, "")
	for range 4 { // the server asks for the body when the bridge begins to read it
		expectStatus(t, upload(t, bridge, "Expect: 100-continue\r\n", 64*mib, 0), http.StatusContinue)
	}
	expect(t, bridge, viaTools("take", text(tenMB)), "")
	expect(t, bridge, viaGRPC("take", text(tenMB)), "")
}

func TestARefusalReachesACallerThatIsStillSending(t *testing.T) {
	t.Parallel()
	l := limits{32 * mib, 32 * mib, 100}
	bridge := startCapped(t, l, l.peak(longStrings, 2), "")
	expectStatus(t, upload(t, bridge, "", 40*mib, 40*mib), http.StatusRequestEntityTooLarge)
	expectStatus(t, upload(t, bridge, "Origin: http://other.example\r\n", 20*mib, 20*mib), http.StatusForbidden)
	expect(t, bridge, viaGRPC("take", text(40*mib)), "REQUEST_TOO_LARGE")

	stalled := upload(t, bridge, "", 30*mib, 29*mib) // more than the kernel's buffers take
	expectStatus(t, upload(t, bridge, "", 20*mib, 20*mib), http.StatusTooManyRequests)
	// An upload that has stalled loses its room to those that are refused.
	call := viaGRPC("take", text(20*mib))
	harness.Until(t, "a call is served", func() bool { return crowd(t, bridge, 1, call) == 1 })
	expectStatus(t, stalled, http.StatusBadRequest)
	bridge.Log.Await(t, "too slow to send")
}

// A host on stdio that sends all its calls at once.
func TestManyLargeMessagesOnStdio(t *testing.T) {
	t.Parallel()
	l, count := limits{8 * mib, 4 * mib, 100}, 60
	self, _ := os.Executable()
	cmd := exec.CommandContext(harness.Context(t), harness.Binary(t), "stdio", "--config", configFile(t,
		object{"s": object{"command": self, "args": []string{largeServerArgument}}}, object{"maxBufferedBytes": l.buffered, "maxMessageBytes": l.message}))
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	replies := bufio.NewReader(out)
	call := func(count int, tool string, arguments []byte) (served int) {
		go func() {
			for id := range count {
				_, _ = in.Write(append(modernCall(id, tool, arguments), '\n'))
			}
		}()
		for range count {
			line, err := replies.ReadBytes('\n')
			if _, refused := outcomeOf(line); err != nil || refused != nil && reasonOf(refused) != "TOO_MANY_CALLS" {
				t.Fatalf("%.300s, %v", line, err)
			} else if refused == nil {
				served++
			}
		}
		return served
	}
	call(1, "take", []byte("{}"))
	before, _, _ := proc.Memory(cmd.Process.Pid)
	if call(count, "make", []byte(textResult(3*mib).asArguments())) != count || call(count, "take", text(3*mib)) == 0 {
		t.Error("too few were served")
	}
	_, peak, err := proc.Memory(cmd.Process.Pid)
	if t.Logf("grew by %.0f MiB", (peak-before)/mib); err != nil || peak-before > float64(l.peak(longStrings, 0)) {
		t.Errorf("the bridge is past its bound, or has died: %v", err)
	}
}
