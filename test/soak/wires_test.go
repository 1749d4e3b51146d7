//go:build linux

package soak

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

type httpWire struct {
	client  *mcpClient
	session string
}

func overHTTP(m *mcpClient) (wire, error) { return &httpWire{client: m}, nil }

func (w *httpWire) do(ctx context.Context, method string, m object) (*http.Response, error) {
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {w.client.revision},
	}
	if w.session != "" {
		header.Set("Mcp-Session-Id", w.session)
	}
	if w.client.revision == harness.Modern {
		header.Set("Mcp-Method", m["method"].(string))
		header.Set("Mcp-Name", m["params"].(object)["name"].(string))
	}
	return send(ctx, method, w.client.bridge.HTTP+"/mcp/"+w.client.server.name, marshal(m), header)
}

func (w *httpWire) send(ctx context.Context, m object) error {
	resp, err := w.do(ctx, http.MethodPost, m)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if m["method"] == "initialize" {
		w.session = resp.Header.Get("Mcp-Session-Id")
	}
	if m["method"] == nil || m["id"] == nil {
		_, err := io.Copy(io.Discard, resp.Body)
		return err
	}
	for lines, answered := bufio.NewReader(resp.Body), false; ; {
		line, err := lines.ReadBytes('\n')
		if err != nil && err != io.EOF {
			return err
		}
		if line = bytes.TrimPrefix(line, []byte("data: ")); bytes.HasPrefix(line, []byte("{")) {
			response, err := w.client.receive(line)
			if err != nil {
				return err
			}
			answered = answered || response
		}
		if err != nil && !answered {
			return fmt.Errorf("%s ended with no response", resp.Status)
		} else if err != nil {
			return nil
		}
	}
}

func (w *httpWire) close(abruptly bool) {
	if w.session != "" && !abruptly {
		if resp, err := w.do(w.client.t.Context(), http.MethodDelete, nil); err == nil {
			_ = resp.Body.Close()
		}
	}
}

// duplex is a wire with a stream each way.
type duplex struct {
	mu    sync.Mutex
	write func([]byte) error
	end   func(abruptly bool)
}

func (d *duplex) send(_ context.Context, m object) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.write(marshal(m))
}

func (d *duplex) close(abruptly bool) { d.end(abruptly) }

// awaitEnd waits for the bridge to end a wire whose input has ended.
func (m *mcpClient) awaitEnd() {
	select {
	case <-m.broken:
	case <-time.After(harness.Patience):
		m.complain("the end of a client's input did not end its connection", "")
	}
}

func overGRPC(m *mcpClient) (wire, error) {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(m.t.Context(), "mcp-grpc-server", m.server.name))
	stream, err := pb.NewTransportServiceClient(m.conn).Connect(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	go m.listen(func() ([]byte, error) {
		frame, err := stream.Recv()
		return []byte(frame.GetJson()), err
	})
	d := &duplex{write: func(text []byte) error { return stream.Send(&pb.Frame{Json: string(text)}) }}
	d.end = func(abruptly bool) {
		if !abruptly {
			d.mu.Lock()
			_ = stream.CloseSend() // it never fails
			d.mu.Unlock()
			m.awaitEnd()
		}
		cancel()
		<-m.broken
	}
	return d, nil
}

// overStdio starts `mcp-grpc stdio`, as a host does.
func overStdio(m *mcpClient) (wire, error) {
	var log harness.Log
	cmd := exec.Command(m.binary, "stdio", "--config", m.server.alone)
	cmd.Stderr = &log
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(out)
	go m.listen(func() ([]byte, error) { return lines.ReadBytes('\n') })
	return &duplex{
		write: func(text []byte) error {
			_, err := in.Write(append(text, '\n'))
			return err
		},
		end: func(abruptly bool) {
			if abruptly {
				_ = cmd.Process.Kill() // Wait tells
			}
			_ = in.Close()
			m.awaitEnd()
			_ = cmd.Process.Kill() // in case it has not ended
			<-m.broken
			if err := cmd.Wait(); err != nil && !abruptly {
				m.complain("mcp-grpc stdio did not end well", err.Error()+" "+log.String())
			}
			m.checkLog(log.String())
		},
	}, nil
}
