//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

// events times a replay through StreamEvents, beside a client that reads the server's own pipes.
// Both decode each event, and leave its data as JSON text.
func (l *lab) events(r *report) error {
	count := 100_000
	if l.smoke {
		count = 1000
	}
	for _, mode := range []string{"push", "poll"} {
		args := []string{"-mode", mode, "-count", strconv.Itoa(count)}
		var direct, bridged, ratios, peaks []float64
		for range min(l.rounds, 5) {
			alone, err := l.eventsDirectly(mode, args, count)
			if err != nil {
				return err
			}
			through, peak, err := l.eventsThroughBridge(args, count)
			if err != nil {
				return err
			}
			direct, bridged = append(direct, alone), append(bridged, through)
			ratios, peaks = append(ratios, through/alone), append(peaks, peak)
		}
		r.targets = append(r.targets, fmt.Sprintf("- Events a second by %s, over %s: %s through `StreamEvents` and %s for a direct client, or %.2f ×. The bridge's peak memory is %.0f MB.\n",
			mode, countText(float64(count)), countText(median(bridged)), countText(median(direct)), median(ratios), median(peaks)/1e6))
	}
	return nil
}

// tally checks that events come in order, each once.
type tally struct {
	seen  int
	start time.Time
}

func (t *tally) add(id string, dataBytes int) error {
	if t.seen++; id != strconv.Itoa(t.seen) || dataBytes == 0 {
		return fmt.Errorf("%w: event %q in place of %d", errWrongReply, id, t.seen)
	}
	return nil
}

func (t *tally) rate() float64 { return float64(t.seen) / time.Since(t.start).Seconds() }

type occurrence struct {
	EventID, Name, Cursor string
	Timestamp             time.Time
	Data                  json.RawMessage
}

func (l *lab) eventsDirectly(mode string, args []string, count int) (float64, error) {
	p, err := l.launch("ticker", &process{onStdio: true}, nil, append([]string{l.program("ticker")}, args...)...)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	defer time.AfterFunc(patience, p.stop).Stop()
	ask := func(method, cursor string) {
		const request = `{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":"tick","cursor":%q,"maxEvents":1000}}` + "\n"
		_, _ = fmt.Fprintf(p.stdin, request, method, cursor) // the read fails too
	}
	lines := bufio.NewReaderSize(p.stdout, 1<<20)
	ask("server/discover", "")
	if _, err := lines.ReadSlice('\n'); err != nil {
		return 0, err
	}
	t := tally{start: time.Now()}
	ask(map[string]string{"push": "events/stream", "poll": "events/poll"}[mode], "0")
	for t.seen < count {
		var m struct {
			Params occurrence
			Result struct {
				Events []occurrence
				Cursor string
			}
		}
		line, err := lines.ReadSlice('\n')
		if err == nil {
			err = json.Unmarshal(line, &m)
		}
		if mode == "poll" {
			ask("events/poll", m.Result.Cursor)
		} else if m.Params.EventID != "" {
			err = t.add(m.Params.EventID, len(m.Params.Data))
		}
		for i := 0; i < len(m.Result.Events) && err == nil; i++ {
			err = t.add(m.Result.Events[i].EventID, len(m.Result.Events[i].Data))
		}
		if err != nil {
			return 0, err
		}
	}
	return t.rate(), nil
}

func (l *lab) eventsThroughBridge(args []string, count int) (rate, peak float64, _ error) {
	p, err := l.startBridge("events", map[string]any{"s": map[string]any{"command": l.program("ticker"), "args": args}}, "")
	if err != nil {
		return 0, 0, err
	}
	defer p.stop()
	defer time.AfterFunc(patience, p.stop).Stop()
	conn, err := grpc.NewClient(p.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = conn.Close() }()
	service := pb.NewEventServiceClient(conn)
	if _, err := service.PollEvents(context.Background(), &pb.PollEventsRequest{Name: "tick"}); err != nil { // which starts the caller's process
		return 0, 0, err
	}
	t := tally{start: time.Now()}
	stream, err := service.StreamEvents(context.Background(), &pb.StreamEventsRequest{Name: "tick", Cursor: new("0"), Context: &pb.RequestContext{JsonOnly: true}})
	for err == nil && t.seen < count {
		var m *pb.StreamEventsResponse
		if m, err = stream.Recv(); m.GetEvent() != nil {
			err = t.add(m.GetEvent().GetEventId(), len(m.GetEvent().GetDataJson()))
		}
	}
	if err != nil {
		return 0, 0, err
	}
	rate = t.rate()
	_, peak, err = proc.Memory(p.pid)
	return rate, peak, err
}
