//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mcp-grpc/mcp-grpc/test/bench/proc"
)

// peerPatience is how long a foreign peer may take over one turn with a large payload.
const peerPatience = 15 * time.Second

// turn is what one subject did in one round. Times are in seconds.
type turn struct{ rate, p50, p99, cpu, driverCPU float64 }

// cell is one subject at one load.
type cell struct {
	subject *subject
	load    *load
	turns   []turn
	spent   time.Duration
	peak    float64
	// allocations are the bridge's for one call, with its start spread over them all.
	allocations float64
	err         error
}

func (c *cell) median(of func(turn) float64) float64 {
	var values []float64
	for _, t := range c.turns {
		values = append(values, of(t))
	}
	return median(values)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// roundsOf gives the load that the targets are about the most rounds.
func (o *options) roundsOf(in *load) int {
	if in == small {
		return o.rounds
	}
	return min(o.rounds, 3)
}

// entrant is a running subject.
type entrant struct {
	*subject
	*process
	link    *link
	callers []*caller
}

func (l *lab) enter(s *subject, in *load) (*entrant, error) {
	e := &entrant{subject: s}
	var err error
	var prefix string
	if l.profile != "" && !s.isForeign() {
		prefix = filepath.Join(l.profile, s.fileName()+"-"+in.name)
	}
	if e.process, err = s.start(l, prefix); err != nil {
		return nil, err
	}
	defer time.AfterFunc(patience, e.stop).Stop()
	if e.link, err = s.front.connect(e.process, s.call(in)); err != nil {
		e.stop()
		return nil, err
	}
	for range in.callers {
		e.callers = append(e.callers, e.link.newCaller())
	}
	return e, nil
}

// drive has each caller make one call after another for a time, and at least one.
func (e *entrant) drive(duration, limit time.Duration) (turn, error) {
	watchdog := time.AfterFunc(duration+limit, e.stop)
	times, errs := make([][]time.Duration, len(e.callers)), make([]error, len(e.callers))
	cpuBefore, _ := proc.CPU(e.pid) // if it has ended, the calls say so
	driverBefore, _ := proc.CPU(os.Getpid())
	start := time.Now()
	var group sync.WaitGroup
	for i, c := range e.callers {
		group.Go(func() {
			for sent := time.Since(start); errs[i] == nil && (times[i] == nil || sent < duration); {
				errs[i] = c.call()
				now := time.Since(start)
				times[i], sent = append(times[i], now-sent), now
			}
		})
	}
	group.Wait()
	elapsed := time.Since(start)
	cpu, cpuErr := proc.CPU(e.pid)
	driver, driverErr := proc.CPU(os.Getpid())
	if !watchdog.Stop() {
		return turn{}, fmt.Errorf("%w in %v", errNoReply, limit)
	}
	all := slices.Concat(times...)
	slices.Sort(all)
	n := float64(len(all))
	return turn{
		rate: n / elapsed.Seconds(), p50: all[len(all)/2].Seconds(), p99: all[len(all)*99/100].Seconds(),
		cpu: (cpu - cpuBefore).Seconds() / n, driverCPU: (driver - driverBefore).Seconds() / n,
	}, cmp.Or(append(errs, cpuErr, driverErr)...)
}

func (e *entrant) allocationsPerCall() (float64, error) {
	page, err := e.metrics()
	sum := func(name string) (total float64) {
		for line := range strings.Lines(page) {
			if words := strings.Fields(line); strings.HasPrefix(line, name) {
				value, _ := strconv.ParseFloat(words[len(words)-1], 64)
				total += value
			}
		}
		return total
	}
	return sum("go_memstats_mallocs_total") / sum("mcp_grpc_requests_total"), err
}

func (l *lab) calls(r *report) error {
	stop, err := l.startBackEnds()
	defer stop()
	if err != nil {
		return err
	}
	for _, in := range l.loads {
		for _, b := range backEnds {
			together := slices.DeleteFunc(slices.Clone(l.subjects), func(s *subject) bool { return s.backEnd != b || !s.takes(in) })
			if len(together) == 0 {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s: %s\n", in.title, b.title)
			if err := l.compare(r, together, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare starts each subject afresh, warms it up, and lets them take turns.
func (l *lab) compare(r *report, subjects []*subject, in *load) error {
	entrants := map[*cell]*entrant{}
	defer func() {
		for _, e := range entrants {
			e.link.close()
			e.stop()
		}
	}()
	mayFail := func(c *cell) bool { return c.subject.isForeign() && !in.isSmall() }
	take := func(c *cell, duration time.Duration) (t turn) {
		limit := patience
		if mayFail(c) {
			limit = peerPatience
		}
		t, c.err = entrants[c].drive(duration, limit)
		return t
	}
	rounds := l.roundsOf(in)
	share := time.Duration(rounds) * l.duration
	var cells []*cell
	for _, s := range subjects {
		c := &cell{subject: s, load: in}
		if l.smoke && mayFail(c) {
			continue
		}
		cells = append(cells, c)
		e, err := l.enter(s, in)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name(), err)
		}
		entrants[c] = e
		warmUp := l.duration / 2
		if s.isForeign() && in == small && !l.smoke {
			warmUp = 3 * time.Second // for Node's compiler
		}
		start := time.Now()
		if t := take(c, warmUp); mayFail(c) && time.Since(start) > share {
			c.turns, c.spent = []turn{t}, time.Since(start) // one so slow gains nothing from warming up
		}
	}
	profiled := func(s syscall.Signal, then func(*entrant)) {
		for _, e := range entrants {
			if e.profile != "" {
				e.signal(s)
				then(e)
			}
		}
	}
	profiled(syscall.SIGUSR1, func(*entrant) {})
	for round := range rounds {
		for i := range cells {
			c := cells[(i+round)%len(cells)]
			if c.err != nil || (c.subject.isForeign() && c.spent > share) {
				continue // a peer whose single calls outlast a turn gets fewer turns
			}
			start := time.Now()
			c.turns = append(c.turns, take(c, l.duration))
			c.spent += time.Since(start)
		}
	}
	var faults []error
	for _, c := range cells {
		if c.err == nil {
			_, c.peak, c.err = proc.Memory(entrants[c].pid)
		}
		if c.err == nil && c.subject.other == nil && c.subject.front != stdioFront {
			c.allocations, c.err = entrants[c].allocationsPerCall()
		}
		if c.err != nil && mayFail(c) {
			fmt.Fprintf(os.Stderr, "  %s fails: %.200q\n", c.subject.name(), c.err)
		} else if c.err != nil {
			faults = append(faults, fmt.Errorf("%s with %s: %w", c.subject.name(), in.title, c.err))
		}
	}
	profiled(syscall.SIGUSR2, func(e *entrant) { <-e.exited })
	r.cells = append(r.cells, cells...)
	return errors.Join(faults...)
}
