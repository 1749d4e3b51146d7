//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

// idle measures the time from exec until /readyz says yes, and the memory after that.
func (l *lab) idle(r *report) error {
	var ready, resident []float64
	for range l.rounds {
		p, err := l.startBridge("idle", nil, "")
		if err != nil {
			return err
		}
		ready = append(ready, time.Since(p.started).Seconds())
		time.Sleep(l.duration)
		now, _, err := proc.Memory(p.pid)
		if p.stop(); err != nil {
			return err
		}
		resident = append(resident, now)
	}
	r.atMost("idle on the demo: resident", median(resident)/1e6, 40, "%.1f MB")
	r.atMost("idle on the demo: ready in", median(ready)*1e3, 100, "%.0f ms")
	return nil
}

// large measures results of 1 MB and 10 MB to small requests, one at a time.
func (l *lab) large(r *report) error {
	const small, big = 1_000_000, 10_000_000
	p, err := l.startBridge("large", l.echoServers(1), "")
	if err != nil {
		return err
	}
	defer p.stop()
	defer time.AfterFunc(patience, p.stop).Stop()
	callers := map[int]*caller{}
	for _, size := range []int{smallest, small, big} {
		request := encode(&pb.CallToolRequest{Server: "s", Name: "fill", Arguments: structOf(size, "")})
		link, err := grpcLink(p, callTool, script{request, strings.Repeat("x", size), []string{tag}})
		if err != nil {
			return err
		}
		defer link.close()
		callers[size] = link.newCaller()
	}
	if err := errors.Join(callers[smallest].call(), proc.ResetPeak(p.pid)); err != nil {
		return err
	}
	before, _, beforeErr := proc.Memory(p.pid)
	callErr := callers[big].call()
	_, first, firstErr := proc.Memory(p.pid)
	if err := errors.Join(beforeErr, callErr, firstErr); err != nil {
		return err
	}
	times := map[int][]float64{}
	for range min(3*l.rounds, 15) {
		for _, size := range []int{small, small, small, big} {
			start := time.Now()
			if err := callers[size].call(); err != nil {
				return err
			}
			times[size] = append(times[size], time.Since(start).Seconds())
		}
	}
	_, peak, err := proc.Memory(p.pid)
	short, long := median(times[small]), median(times[big])
	r.atMost(fmt.Sprintf("a 10 MB result (%s) against 1 MB (%s)", timeText(long), timeText(short)), long/short, 12, "%.1f ×")
	r.atMost("memory growth for one 10 MB result, against its size", (first-before)/big, 5, "%.1f ×")
	r.atMost(fmt.Sprintf("the same at its peak over %d in a row", len(times[big])+1), (peak-before)/big, 5, "%.1f ×")
	return err
}

// watch measures the memory of open WatchTools streams, each of which has had its snapshot.
func (l *lab) watch(r *report) error {
	const connections = 10
	streams := 10_000
	if l.smoke {
		streams = 100
	}
	p, err := l.startBridge("watch", l.echoServers(1), "")
	if err != nil {
		return err
	}
	defer p.stop()
	defer time.AfterFunc(patience, p.stop).Stop()
	before, _, err := proc.Memory(p.pid)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	request := encode(&pb.WatchToolsRequest{Server: "s"})
	var reply []byte
	for range connections {
		conn, err := dialGRPC(p)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		for range streams / connections {
			stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, pb.ToolService_WatchTools_FullMethodName)
			if err != nil {
				return err
			}
			var first pb.WatchToolsResponse
			if err := errors.Join(stream.SendMsg(&request), stream.CloseSend(), stream.RecvMsg(&reply), proto.Unmarshal(reply, &first)); err != nil {
				return err
			}
			if !first.GetSnapshot() || len(first.GetAdded()) != 2 {
				return fmt.Errorf("%w: %v is no snapshot of two tools", errWrongReply, &first)
			}
		}
	}
	after, _, err := proc.Memory(p.pid)
	page, unread := p.metrics()
	if err := errors.Join(err, unread); err != nil {
		return err
	}
	if !strings.Contains(page, fmt.Sprintf("\nmcp_grpc_streams_open %d\n", streams)) {
		return fmt.Errorf("the bridge does not count %d open streams", streams)
	}
	r.atMost(fmt.Sprintf("%s open watch streams, each", countText(float64(streams))), (after-before)/float64(streams)/1e3, 50, "%.1f KB")
	return nil
}
