//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

const scaleServers = 50

// listing is what it takes to list the tools of many servers: seconds and bytes.
type listing struct {
	tools                     int
	ready, first, again, peak float64
}

func (l *lab) scale(r *report) error {
	few := 200
	if l.smoke {
		few = 10
	}
	var runs [2][]listing
	for range min(l.rounds, 7) {
		for i, tools := range []int{few, 10 * few} {
			m, err := l.listAll(tools)
			if err != nil {
				return err
			}
			runs[i] = append(runs[i], m)
		}
	}
	for i, tools := range []int{few, 10 * few} {
		var ready, first, again, peak []float64
		for _, m := range runs[i] {
			ready, first, again, peak = append(ready, m.ready), append(first, m.first), append(again, m.again), append(peak, m.peak)
		}
		r.listings = append(r.listings, listing{tools, median(ready), median(first), median(again), median(peak)})
	}
	growth := func(what string, of func(listing) float64) {
		var ratios []float64
		for round, small := range runs[0] {
			ratios = append(ratios, of(runs[1][round])/of(small))
		}
		r.atMost("ten times the tools: "+what, median(ratios), 10, "%.1f ×")
	}
	growth("time from start to the whole list", func(m listing) float64 { return m.ready + m.first })
	growth("time to list them again", func(m listing) float64 { return m.again })
	growth("peak memory", func(m listing) float64 { return m.peak })
	return nil
}

func (l *lab) listAll(tools int) (listing, error) {
	p, err := l.startBridge("scale", l.echoServers(scaleServers, "-tools", strconv.Itoa(tools)), "")
	if err != nil {
		return listing{}, err
	}
	defer p.stop()
	defer time.AfterFunc(patience, p.stop).Stop()
	m := listing{ready: time.Since(p.started).Seconds()}
	conn, err := dialGRPC(p)
	if err != nil {
		return m, err
	}
	defer func() { _ = conn.Close() }()
	for _, took := range []*float64{&m.first, &m.again} {
		seen, listed, start := make(map[[2]string]bool, scaleServers*tools), 0, time.Now()
		var page []byte
		for cursor, more := (*string)(nil), true; more; more = cursor != nil {
			request := encode(&pb.ListToolsRequest{Cursor: cursor})
			if err := conn.Invoke(context.Background(), pb.ToolService_ListTools_FullMethodName, &request, &page); err != nil {
				return m, err
			}
			const toolsField, cursorField, nameField, serverField = 1, 2, 1, 11
			for _, tool := range values(page, toolsField) {
				seen[[2]string{fmt.Sprintf("%s", values(tool, serverField)), fmt.Sprintf("%s", values(tool, nameField))}] = true
				listed++
			}
			cursor = nil
			for _, next := range values(page, cursorField) {
				cursor = new(string(next))
			}
		}
		if *took = time.Since(start).Seconds(); listed != scaleServers*tools || len(seen) != listed {
			return m, fmt.Errorf("%w: %d tools, %d of them distinct, for %d", errWrongReply, listed, len(seen), scaleServers*tools)
		}
	}
	_, m.peak, err = proc.Memory(p.pid)
	return m, err
}

// values returns a length-delimited field of a message. Decoding all of it would cost
// the driver more than the list costs the bridge.
func values(message []byte, field protowire.Number) (found [][]byte) {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return found
		}
		if number == field {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			found = append(found, value)
		}
		message = message[size:]
	}
}
