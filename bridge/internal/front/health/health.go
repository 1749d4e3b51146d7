// Package health answers the probes of balancers and orchestrators, on gRPC and HTTP.
package health

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	watchPoll = 200 * time.Millisecond
	// maxWatches bounds the open Watch calls, which need no credentials.
	maxWatches = 4096
)

// Probes is the standard gRPC health service. The service "" and the bridge's own services
// say whether the bridge is ready; a server's name says whether that server is usable.
type Probes struct {
	healthv1.UnimplementedHealthServer
	ready    func() bool
	server   func(name string) (usable, known bool)
	draining <-chan struct{}
	watches  *semaphore.Weighted
}

// New returns the probes. Watches end once draining is closed.
func New(ready func() bool, server func(name string) (usable, known bool), draining <-chan struct{}) *Probes {
	return &Probes{ready: ready, server: server, draining: draining, watches: semaphore.NewWeighted(maxWatches)}
}

func (p *Probes) status(service string) healthv1.HealthCheckResponse_ServingStatus {
	serving, known := p.server(service)
	if service == "" || !known && strings.HasPrefix(service, "mcpgrpc.v1.") {
		serving, known = p.ready(), true
	}
	switch {
	case !known:
		return healthv1.HealthCheckResponse_SERVICE_UNKNOWN
	case serving:
		return healthv1.HealthCheckResponse_SERVING
	}
	return healthv1.HealthCheckResponse_NOT_SERVING
}

// Check implements the health service.
func (p *Probes) Check(_ context.Context, req *healthv1.HealthCheckRequest) (*healthv1.HealthCheckResponse, error) {
	now := p.status(req.GetService())
	if now == healthv1.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Error(codes.NotFound, "there is no such service or server")
	}
	return &healthv1.HealthCheckResponse{Status: now}, nil
}

// Watch implements the health service.
func (p *Probes) Watch(req *healthv1.HealthCheckRequest, stream grpc.ServerStreamingServer[healthv1.HealthCheckResponse]) error {
	if !p.watches.TryAcquire(1) {
		return status.Errorf(codes.ResourceExhausted, "%d health watches are open", maxWatches)
	}
	defer p.watches.Release(1)
	ticker := time.NewTicker(watchPoll)
	defer ticker.Stop()
	last, ending := healthv1.HealthCheckResponse_UNKNOWN, false
	for {
		if now := p.status(req.GetService()); now != last {
			if err := stream.Send(&healthv1.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			last = now
		}
		if ending {
			return status.Error(codes.Unavailable, "the bridge is shutting down")
		}
		select {
		case <-ticker.C:
		case <-p.draining:
			ending = true
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		}
	}
}

// Live serves /healthz: the process answers.
func (p *Probes) Live(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// Ready serves /readyz.
func (p *Probes) Ready(w http.ResponseWriter, r *http.Request) {
	if !p.ready() {
		http.Error(w, "starting or shutting down", http.StatusServiceUnavailable)
		return
	}
	p.Live(w, r)
}
