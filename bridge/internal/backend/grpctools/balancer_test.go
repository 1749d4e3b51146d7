package grpctools

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/test/bufconn"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// freezer is a listener whose server hears nothing while it is locked, as a stopped process does.
type freezer struct {
	*bufconn.Listener
	// frozen is a lock, as a channel, since a goroutine that waits for a mutex stops synctest's clock.
	frozen chan struct{}
}

type frozenConn struct {
	net.Conn
	frozen chan struct{}
}

func (f *freezer) Accept() (net.Conn, error) {
	conn, err := f.Listener.Accept()
	return frozenConn{conn, f.frozen}, err
}

func (c frozenConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.frozen <- struct{}{}
	<-c.frozen
	return n, err
}

func TestOneFrozenAddress(t *testing.T) { synctest.Test(t, testOneFrozenAddress) }

func testOneFrozenAddress(t *testing.T) {
	var state resolver.State
	listeners := map[string]*freezer{}
	for _, name := range []string{"healthy", "frozen"} {
		listeners[name] = &freezer{bufconn.Listen(1 << 20), make(chan struct{}, 1)}
		serveOn(t, listeners[name], func(stream grpc.ServerStream, _ rawMessage) error { return stream.SendMsg(withText(name)) })
		state.Addresses = append(state.Addresses, resolver.Address{Addr: name})
	}
	names := manual.NewBuilderWithScheme("dns")
	names.InitialState(state)
	inMemory := grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) {
		return listeners[name].DialContext(ctx)
	})
	c := dial(t, entry(t, "grpc://both.test"), roomy(), grpc.WithResolvers(names), inMemory)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reach := func(name string) {
		for got := ""; !strings.Contains(got, name); got = say(ctx, c, "S_Call", `{}`) {
			if ctx.Err() != nil {
				t.Fatalf("no call reaches the %s address: %s", name, got)
			}
			time.Sleep(time.Millisecond) // of the bubble's clock
		}
	}
	freeze := func() (thaw func()) {
		reach("frozen")
		reach("healthy") // so the next call goes to the other
		listeners["frozen"].frozen <- struct{}{}
		return func() { <-listeners["frozen"].frozen }
	}

	thaw := freeze()
	lost := 0
	for range 40 {
		call, cancel := context.WithTimeout(ctx, time.Second)
		if !strings.Contains(say(call, c, "S_Call", `{}`), "healthy") {
			lost++
		}
		cancel()
	}
	thaw()
	if lost > 1 {
		t.Errorf("%d of 40 calls were lost", lost)
	}

	// If this probe went unanswered, the pool would close the connection under the healthy address's calls.
	defer freeze()()
	if _, err := c.Handle(ctx, &core.Request{Caller: new(core.Caller), Method: mcp.Discover}); err != nil {
		t.Errorf("the probe: %v", err)
	}
}
