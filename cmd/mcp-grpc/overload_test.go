//go:build unix

package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitMetric(t *testing.T, e harness.Endpoint, pattern string) {
	t.Helper()
	harness.Until(t, "the metrics have "+pattern, func() bool {
		_, page := e.Fetch(t, http.MethodGet, "/metrics", "")
		return regexp.MustCompile(pattern).MatchString(page)
	})
}

func TestNothingWaitsForTheLog(t *testing.T) {
	t.Parallel()
	for _, reader := range []string{"never reads", "reads late", "has gone"} {
		t.Run(reader, func(t *testing.T) {
			file, binary := filepath.Join(t.TempDir(), "config.yaml"), harness.Binary(t)
			check(t, os.WriteFile(file, []byte("log: {audit: arguments}\nmcpServers: {s: {command: '"+binary+"', args: [demo]}}"), 0o600))
			log, stderr, err := os.Pipe()
			check(t, err)
			defer log.Close()
			cmd := exec.CommandContext(harness.Context(t), binary, "serve", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0", "--config", file)
			cmd.Stderr = stderr
			stdout, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())
			check(t, stderr.Close())
			var e harness.Endpoint
			for lines := bufio.NewScanner(stdout); e.HTTP == "" && lines.Scan(); {
				e.HTTP = regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text())
			}
			if reader == "has gone" {
				check(t, log.Close())
			}
			for range 600 { // more than the pipe and the bridge hold
				if status, text := e.Fetch(t, http.MethodPost, "/tools/s/echo", `{"message": "`+strings.Repeat("x", 16000)+`"}`); status != http.StatusOK {
					t.Fatal(status, text)
				}
			}
			awaitMetric(t, e, `\nmcp_grpc_log_lines_dropped_total [1-9]`)
			if reader == "reads late" {
				var read harness.Log
				go func() { _, _ = io.Copy(&read, log) }() // until the bridge ends
				read.Await(t, "log lines were dropped")
			}
			check(t, cmd.Process.Signal(syscall.SIGTERM))
			check(t, cmd.Wait())
		})
	}
}

func TestAServerCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	file, servers := filepath.Join(t.TempDir(), "config.json"), map[string]config.Server{}
	for name, script := range map[string]string{
		"stdout": `yes stray text | head -n 50000`,
		"stderr": `yes stray text | head -n 50000 >&2`,
		"errors": `yes '{"jsonrpc": "2.0", "id": null, "error": {"code": 1, "message": "no"}}' | head -n 50000`,
	} {
		servers[name] = config.Server{Command: "sh", Args: []string{"-c", script + `; exec "$0" demo`, harness.Binary(t)}}
	}
	writeServers(t, file, servers)
	began, p := time.Now(), harness.Serve(t, nil, "--config", file)
	for name := range servers {
		_, reply := p.Fetch(t, http.MethodPost, "/tools/"+name+"/echo", `{"message": "hello"}`)
		wantAll(t, reply, "hello")
		awaitMetric(t, p.Endpoint, `\nmcp_grpc_server_log_lines_dropped_total{server="`+name+`"} [1-9]`)
		p.Log.Await(t, `some are dropped" server=`+name)
		p.AwaitServers(t, name)
		if lines, allowed := strings.Count(p.Log.String(), "server="+name), 210*int(time.Since(began).Seconds()+1); lines > allowed {
			t.Errorf("%s caused %d lines, past %d", name, lines, allowed)
		}
	}
}

// grpc-go would wait two minutes for these handshakes, which is longer than a test waits.
func TestSilentConnectionsDoNotHoldUpTheDrain(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(file, []byte("drain: {grace: 1h}\nmcpServers: {s: {command: '"+harness.Binary(t)+"', args: [demo]}}"), 0o600))
	p := harness.Serve(t, nil, "--config", file)
	for _, sent := range []string{"", "PRI * HTTP/2.0\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"} {
		silent, err := net.Dial("tcp", p.GRPC)
		check(t, err)
		defer silent.Close()
		_, err = io.WriteString(silent, sent)
		check(t, err)
		_, err = silent.Read(make([]byte, 1)) // the server's settings, so it has been accepted
		check(t, err)
	}
	ctx, conn := harness.Context(t), p.Dial(t)
	call, err := pb.NewToolServiceClient(conn).CallToolInteractive(ctx)
	check(t, err)
	_, err = pb.NewToolServiceClient(conn).ListTools(ctx, &pb.ListToolsRequest{})
	check(t, err)

	check(t, p.Cmd.Process.Signal(syscall.SIGTERM))
	if !conn.WaitForStateChange(ctx, connectivity.Ready) {
		t.Fatal("the client was not told to leave")
	}
	check(t, call.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: &pb.CallToolRequest{Name: "echo", ArgumentsJson: `{"message": "hello"}`}}}))
	if event, err := call.Recv(); event.GetResult() == nil {
		t.Fatal(event, err)
	}
	select {
	case <-p.Exited:
	case <-ctx.Done():
		t.Fatal("the bridge did not end")
	}
}
