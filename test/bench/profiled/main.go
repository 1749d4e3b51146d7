//go:build linux

// Profiled serves a bridge as `mcp-grpc serve` does, and profiles it from SIGUSR1 until
// SIGUSR2. It writes PREFIX.cpu and PREFIX.allocs, and ends. Usage: profiled CONFIG PREFIX
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

// ballast paces the collector about as mcp-grpc does.
var ballast = make([]byte, 16<<20)

func main() {
	defer runtime.KeepAlive(ballast)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	cfg, _, err := config.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	b := must(bridge.New(cfg))
	go func() {
		log.Fatal(b.Serve(context.Background(), must(net.Listen("tcp", cfg.GRPC)), must(net.Listen("tcp", cfg.HTTP))))
	}()
	<-signals
	cpu, allocs := must(os.Create(os.Args[2]+".cpu")), must(os.Create(os.Args[2]+".allocs"))
	err = pprof.StartCPUProfile(cpu)
	<-signals
	pprof.StopCPUProfile()
	runtime.GC() // the profile has only what a collection has seen
	if err := errors.Join(err, pprof.Lookup("allocs").WriteTo(allocs, 0), cpu.Close(), allocs.Close()); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
