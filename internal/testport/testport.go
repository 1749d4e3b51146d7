// Package testport gives tests addresses that stay theirs while nothing listens there.
package testport

import (
	"net"
	"testing"
	"time"
)

// Reserve returns a loopback address at which nothing listens. A server may listen there, and
// again after a restart. Until the test ends, the system gives its port to nobody who asks for a free one.
func Reserve(t testing.TB) (address string) {
	t.Helper()
	listener := listen(t, "127.0.0.1:0")
	address = listener.Addr().String()
	// An accepted connection keeps the port in use, and does not hinder a listener with SO_REUSEADDR.
	client, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	_ = listener.Close()
	awaitClosed(t, address)
	return address
}

// Listen listens at a reserved address, once its last listener has gone.
func Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	awaitClosed(t, address)
	return listen(t, address)
}

func listen(t testing.TB, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// awaitClosed waits until address refuses connections. A listener outlives its Close while
// a process that another test is starting has a copy of it.
func awaitClosed(t testing.TB, address string) {
	t.Helper()
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		_ = conn.Close()
	}
	t.Fatalf("something still listens at %s", address)
}
