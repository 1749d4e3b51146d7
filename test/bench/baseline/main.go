// Baseline is the least that a gRPC bridge can do: a tuned grpc-go server that puts a
// request's bytes on a child's pipe as the arguments of echo, and returns the line
// that comes back. Usage: baseline ADDRESS COMMAND [ARGS…]
package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/test/bench/rawcodec"
)

const (
	envelope   = `{"jsonrpc":"2.0","id":`
	maxMessage = 64 << 20
)

type pipe struct {
	wake chan struct{}

	mu      sync.Mutex
	lastID  int
	pending []byte
	waiting map[int]chan []byte
}

// ballast paces the collector about as mcp-grpc does.
var ballast = make([]byte, 16<<20)

func main() {
	defer runtime.KeepAlive(ballast)
	child := exec.Command(os.Args[2], os.Args[3:]...)
	in, out := must(child.StdinPipe()), must(child.StdoutPipe())
	if err := child.Start(); err != nil {
		log.Fatal(err)
	}
	p := &pipe{wake: make(chan struct{}, 1), waiting: map[int]chan []byte{}}
	go p.write(in)
	go p.read(out)
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(rawcodec.Codec{}), grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20),
		grpc.NumStreamWorkers(uint32(64*runtime.GOMAXPROCS(0))))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Baseline", Methods: []grpc.MethodDesc{{MethodName: "Echo", Handler: p.call}}}, nil)
	log.Fatal(server.Serve(must(net.Listen("tcp", os.Args[1]))))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (p *pipe) call(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var message []byte
	if err := decode(&message); err != nil {
		return nil, err
	}
	reply := make(chan []byte, 1)
	p.mu.Lock()
	p.lastID++
	p.waiting[p.lastID] = reply
	p.pending = strconv.AppendInt(append(p.pending, envelope...), int64(p.lastID), 10)
	p.pending = append(p.pending, `,"method":"tools/call","params":{"name":"echo","arguments":`...)
	p.pending = append(append(p.pending, message...), "}}\n"...)
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
	message = <-reply
	return &message, nil
}

func (p *pipe) write(w io.Writer) {
	var batch []byte
	for range p.wake {
		runtime.Gosched() // lets callers that are ready to run join this write
		p.mu.Lock()
		batch, p.pending = p.pending, batch[:0]
		p.mu.Unlock()
		if len(batch) > 0 {
			must(w.Write(batch))
		}
	}
}

func (p *pipe) read(r io.Reader) {
	for lines := bufio.NewReaderSize(r, 256<<10); ; {
		line := must(lines.ReadBytes('\n'))
		digits, _, _ := bytes.Cut(line[len(envelope):], []byte(","))
		id := must(strconv.Atoi(string(digits)))
		p.mu.Lock()
		reply := p.waiting[id]
		delete(p.waiting, id)
		p.mu.Unlock()
		reply <- line
	}
}
