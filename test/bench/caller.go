//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/mcp-grpc/mcp-grpc/test/bench/rawcodec"
)

// serial stands for a call's number in a script. All numbers have this many digits.
const (
	serial      = "999999999999999"
	firstSerial = 100000000000000

	maxMessage = 64_000_000
)

var (
	lastSerial    atomic.Int64
	errWrongReply = errors.New("wrong reply")
	errNoReply    = errors.New("no reply")
)

// script is an encoded request, and what its reply must contain.
type script struct {
	request []byte
	// text is the payload, and marks are short pieces, of which one has the serial.
	text  string
	marks []string
}

// link is a connected subject.
type link struct {
	script
	// dial returns one caller's way to exchange a request for a reply.
	dial  func() func(request []byte, reply *[]byte) error
	close func()
}

// caller makes one call at a time. It encodes nothing and decodes nothing.
type caller struct {
	exchange             func(request []byte, reply *[]byte) error
	request, reply, text []byte
	marks                [][]byte
	// serials are the places of the call's number, in request and in marks.
	serials [][]byte
}

func (l *link) newCaller() *caller {
	c := &caller{exchange: l.dial(), text: []byte(l.text)}
	adopt := func(template []byte) []byte {
		for rest := template; ; {
			at := bytes.Index(rest, []byte(serial))
			if at < 0 {
				return template
			}
			c.serials, rest = append(c.serials, rest[at:at+len(serial)]), rest[at+len(serial):]
		}
	}
	c.request = adopt(bytes.Clone(l.request))
	for _, mark := range l.marks {
		c.marks = append(c.marks, adopt([]byte(mark)))
	}
	return c
}

func (c *caller) call() error {
	number := firstSerial + lastSerial.Add(1)
	for _, place := range c.serials {
		strconv.AppendInt(place[:0], number, 10)
	}
	if err := c.exchange(c.request, &c.reply); err != nil {
		return err
	}
	for _, mark := range c.marks {
		if !bytes.Contains(c.reply, mark) {
			return fmt.Errorf("%w: no %q in %.300q", errWrongReply, mark, c.reply)
		}
	}
	// Finding the start and comparing is much cheaper than searching for all of a long text.
	if at := bytes.Index(c.reply, c.text[:min(len(c.text), 32)]); at < 0 || !bytes.HasPrefix(c.reply[at:], c.text) {
		return fmt.Errorf("%w: the text is not whole in %.300q", errWrongReply, c.reply)
	}
	return nil
}

func dialGRPC(p *process) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if p.tls != nil {
		security = credentials.NewTLS(p.tls)
	}
	return grpc.NewClient("passthrough:///"+p.grpc, grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(4<<20), grpc.WithStaticConnWindowSize(16<<20), grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawcodec.Codec{}), grpc.MaxCallRecvMsgSize(maxMessage)))
}

// grpcLink puts all callers on one connection, as a service would.
func grpcLink(p *process, method string, s script) (*link, error) {
	conn, err := dialGRPC(p)
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	if p.bearer != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", p.bearer)
	}
	exchange := func(request []byte, reply *[]byte) error {
		return conn.Invoke(ctx, method, &request, reply)
	}
	return &link{s, func() func([]byte, *[]byte) error { return exchange }, func() { _ = conn.Close() }}, nil
}

// httpLink gives each caller a connection of its own.
func httpLink(p *process, s script) *link {
	var conns []*httpConn
	return &link{s, func() func([]byte, *[]byte) error {
		conns = append(conns, p.dial())
		return conns[len(conns)-1].exchange
	}, func() {
		for _, conn := range conns {
			conn.close()
		}
	}}
}
