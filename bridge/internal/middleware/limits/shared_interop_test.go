//go:build interop && unix

package limits

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// startValkey runs valkey-server, from PATH, on a Unix socket.
func startValkey(t *testing.T, socket string) (stop func()) {
	cmd := exec.Command("valkey-server", "--port", "0", "--unixsocket", socket, "--save", "")
	cmd.Dir = filepath.Dir(socket)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(stop)
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if strings.Contains(strings.ToLower(scanner.Text()), "ready to accept") {
			return stop
		}
	}
	t.Fatal("valkey-server did not start")
	return nil
}

func TestValkey(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	stop := startValkey(t, socket)
	c := config.Limits{RequestsPerMinute: 1, Burst: 2}
	one, log := open(t, c, "unix://"+socket)
	two, _ := open(t, c, "unix://"+socket)
	one.shared.timeout, two.shared.timeout = time.Minute, time.Minute // the machine may be loaded
	sharesOneBucket := func(principal string) {
		req := request(principal, core.CallTool, 0)
		expect(t, one, req, "")
		expect(t, two, req, "")
		expect(t, one, req, core.RateLimited)
		expect(t, two, req, core.RateLimited)
	}
	sharesOneBucket("a")
	sharesOneBucket("b")

	stop()
	req := request("c", core.CallTool, 0)
	expect(t, one, req, "")
	expect(t, one, req, "")
	expect(t, one, req, core.RateLimited)
	startValkey(t, socket)
	for _, want := range []string{"is down", "is back"} {
		if line := <-log; !strings.Contains(line, want) {
			t.Fatalf("want %q, got %q", want, line)
		}
	}
	sharesOneBucket("d")
}
