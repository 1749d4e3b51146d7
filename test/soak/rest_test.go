//go:build linux

package soak

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4 * visitors}}

func send(ctx context.Context, method, url string, body []byte, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	return web.Do(req)
}

// postREST returns the body of a 200, or the error that another status stands for.
func postREST(ctx context.Context, url string, body []byte) ([]byte, error) {
	resp, err := send(ctx, http.MethodPost, url, body, nil)
	if err != nil {
		return nil, err
	}
	return readREST(ctx, resp)
}

func readREST(ctx context.Context, resp *http.Response) ([]byte, error) {
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return body, err
	}
	var stated spb.Status
	if protojson.Unmarshal(body, &stated) != nil || stated.GetCode() == 0 {
		return nil, fmt.Errorf("%s: %.300s", resp.Status, body)
	}
	return nil, fromStatus(ctx, status.ErrorProto(&stated))
}

// stateless is a client that has nothing to end.
type stateless func(context.Context, *call) (string, error)

func (f stateless) call(ctx context.Context, c *call) (string, error) { return f(ctx, c) }
func (stateless) leave(bool)                                          {}

func openREST(_ context.Context, s *soak, server *server) (client, error) {
	return stateless(func(ctx context.Context, c *call) (string, error) {
		return c.converse(func(request *pb.CallToolRequest) (outcome, error) {
			body, err := protojson.Marshal(request)
			if err == nil {
				body, err = postREST(ctx, s.bridge.HTTP+"/v1/servers/"+server.name+"/tools/"+c.tool+":call", body)
			}
			if err != nil {
				return nil, err
			}
			reply := new(pb.CallToolResponse)
			return reply, protojson.Unmarshal(body, reply)
		})
	}), nil
}

func openPlain(_ context.Context, s *soak, server *server) (client, error) {
	return stateless(func(ctx context.Context, c *call) (string, error) {
		body, err := postREST(ctx, s.bridge.HTTP+"/tools/"+server.name+"/"+c.tool, marshal(c.arguments))
		return string(body), err
	}), nil
}
