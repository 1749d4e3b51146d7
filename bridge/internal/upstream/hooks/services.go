package hooks

import (
	"context"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/metadata"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mapping/pattern"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Services are the hook services of the config in force. Its zero value has none.
type Services struct {
	// Queues counts the notifications that wait for a hook's or an interceptor's review.
	Queues core.QueueBudget
	// any spares calls the lock while there are none.
	any atomic.Bool

	mu      sync.Mutex
	current []*service
}

// service is one hook service. Its channel is closed when its last user leaves, and the config is one.
type service struct {
	config.CallHook
	servers pattern.Set
	target  *backend.GRPCTarget
	channel *backend.Channel
	// err is why its entry cannot be used. It then fails every call.
	err   error
	users atomic.Int64
}

// Update puts other hooks in force. Calls in progress finish with those that they began with.
func (s *Services) Update(hooks []config.CallHook, maxMessageBytes int, log *slog.Logger) {
	maxMessageBytes = min(maxMessageBytes, math.MaxInt32/3) * 3 // a request has the arguments and the result
	var next []*service
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, hook := range hooks {
		svc := &service{CallHook: hook, servers: pattern.New(hook.Servers...)}
		if i < len(s.current) && s.current[i].err == nil && reflect.DeepEqual(s.current[i].CallHook, hook) {
			svc = s.current[i]
		} else if svc.target, svc.err = backend.NewGRPCTarget(config.Server{URL: hook.URL, Headers: hook.Headers, TLS: hook.TLS}, maxMessageBytes); svc.err == nil {
			svc.channel, svc.err = svc.target.Open(func() {})
		}
		if svc.err != nil {
			log.Error("a hook cannot be used", "hook", i+1, "error", svc.err)
		}
		svc.users.Add(1)
		next = append(next, svc)
	}
	release(s.current)
	s.current = next
	s.any.Store(next != nil)
}

func release(services []*service) {
	for _, svc := range services {
		if svc.users.Add(-1) == 0 && svc.channel != nil {
			_ = svc.channel.Close() // it fails only when closed twice
		}
	}
}

func (svc *service) covers(server string) bool {
	return len(svc.Servers) == 0 || svc.servers.Match(pattern.Scope{}, server)
}

func (s *Services) cover(server string) bool {
	if !s.any.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.current, func(svc *service) bool { return svc.covers(server) })
}

// acquire returns the services in force, which the caller must release.
func (s *Services) acquire() []*service {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, svc := range s.current {
		svc.users.Add(1)
	}
	return s.current
}

// invoke makes one request within the hook's timeout.
func (svc *service) invoke(ctx context.Context, request func(context.Context, pb.HookServiceClient) error) error {
	if svc.err != nil {
		return svc.err
	}
	ctx, cancel := context.WithTimeout(ctx, svc.Timeout)
	defer cancel()
	header, err := svc.target.Credentials.Header(ctx, outbound.Identity{})
	if err != nil {
		return err
	}
	return request(metadata.NewOutgoingContext(ctx, backend.Metadata(header)), pb.NewHookServiceClient(svc.channel))
}
