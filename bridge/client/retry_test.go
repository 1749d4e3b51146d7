package client_test

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
)

func TestRetryKeepsItsKey(t *testing.T) {
	t.Parallel()
	var keys []string
	endings := []codes.Code{codes.Unavailable, codes.Internal, codes.OK}
	_, err := client.Retry(t.Context(), func(ctx context.Context) (int, error) {
		md, _ := metadata.FromOutgoingContext(ctx)
		keys = append(keys, md.Get("idempotency-key")...)
		return 0, status.Error(endings[len(keys)-1], "no")
	})
	if status.Code(err) != codes.Internal || len(keys) != 2 || keys[0] != keys[1] {
		t.Errorf("got %v after tries with the keys %q", err, keys)
	}
}
