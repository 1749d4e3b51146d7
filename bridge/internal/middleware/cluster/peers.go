package cluster

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

const (
	// maxPeers bounds the connections to other replicas.
	maxPeers = 256
	// peerIdleTimeout is when an unused connection hangs up.
	peerIdleTimeout = 5 * time.Minute
	// An owner that falls silent in a request is given up after both of these. gRPC allows no
	// shorter interval.
	pingInterval = 10 * time.Second
	pingTimeout  = 5 * time.Second
	awaitPoll    = 10 * time.Millisecond
)

// peers are the connections to other replicas, by address.
type peers struct {
	creds credentials.TransportCredentials

	mu     sync.Mutex
	all    map[*peer]struct{}
	usable map[string]*peer
	closed bool
}

type peer struct {
	*grpc.ClientConn
	address  string
	users    int
	lastUsed time.Time
}

func newPeers(creds credentials.TransportCredentials) *peers {
	return &peers{creds: creds, all: map[*peer]struct{}{}, usable: map[string]*peer{}}
}

// take returns the connection to an address, which the caller must give back.
func (ps *peers) take(address string) (*peer, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.closed {
		return nil, core.Errorf(core.ShuttingDown, "the bridge is shutting down; connect again")
	}
	p := ps.usable[address]
	if p == nil {
		if len(ps.all) >= maxPeers && !ps.evict() {
			full := core.Errorf(core.TooManyCalls, "the bridge is forwarding to %d other replicas, which is its limit", maxPeers)
			full.RetryAfter = time.Second
			return nil, full
		}
		// No resolver and no proxy: the address is dialled as it was sealed.
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithNoProxy(),
			grpc.WithTransportCredentials(ps.creds), grpc.WithIdleTimeout(peerIdleTimeout),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}))
		if err != nil {
			return nil, err
		}
		p = &peer{ClientConn: conn, address: address}
		ps.usable[address], ps.all[p] = p, struct{}{}
	}
	p.users++
	return p, nil
}

// give returns a connection. One that failed is not handed out again: it would go on
// failing for as long as gRPC backs off, though the replica may be back.
func (ps *peers) give(p *peer, failed bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.users--
	p.lastUsed = time.Now()
	if failed && ps.usable[p.address] == p {
		delete(ps.usable, p.address)
	}
	if p.users == 0 && ps.usable[p.address] != p {
		ps.remove(p)
	}
}

// evict closes the connection that has been unused for longest, if any is unused.
func (ps *peers) evict() bool {
	var oldest *peer
	for p := range ps.all {
		if p.users == 0 && (oldest == nil || p.lastUsed.Before(oldest.lastUsed)) {
			oldest = p
		}
	}
	if oldest != nil {
		delete(ps.usable, oldest.address)
		ps.remove(oldest)
	}
	return oldest != nil
}

func (ps *peers) remove(p *peer) {
	delete(ps.all, p)
	_ = p.Close() // fails only if closed before
}

func (ps *peers) inUse() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for p := range ps.all {
		if p.users > 0 {
			return true
		}
	}
	return false
}

func (ps *peers) await(ctx context.Context) {
	for ps.inUse() && core.Sleep(ctx, awaitPoll) == nil {
		continue
	}
}

func (ps *peers) isClosed() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.closed
}

func (ps *peers) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.closed = true
	clear(ps.usable)
	for p := range ps.all {
		ps.remove(p)
	}
}
