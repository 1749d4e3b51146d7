//go:build linux

package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

func rate(t turn) float64 { return t.rate }
func cpu(t turn) float64  { return t.cpu }
func p50(t turn) float64  { return t.p50 }
func p99(t turn) float64  { return t.p99 }

// find returns the cell of a subject under a load, or nil.
func (r *report) find(name string, in *load) *cell {
	for _, c := range r.cells {
		if c.subject.name() == name && c.load == in {
			return c
		}
	}
	return nil
}

// cpuRatio returns one subject's CPU over another's, or 0 if either was not measured. It is the
// median of the rounds' ratios, so that a slow spell of the machine cancels out.
func (r *report) cpuRatio(over, under string, in *load) float64 {
	a, b := r.find(over, in), r.find(under, in)
	if a == nil || b == nil || a.err != nil || b.err != nil {
		return 0
	}
	var ratios []float64
	for i := range min(len(a.turns), len(b.turns)) {
		ratios = append(ratios, a.turns[i].cpu/b.turns[i].cpu)
	}
	return median(ratios)
}

// table returns one line for each subject.
func (r *report) table() string {
	if r.cells == nil {
		return ""
	}
	var b strings.Builder
	b.WriteString("\n| Server or feature | Way in | CPU, 100 B | CPU, 10 KB of rows | CPU, 1 MB document | One caller's median | 99th percentile of 64 |\n")
	b.WriteString("| --- | --- |" + strings.Repeat(" ---: |", 5) + "\n")
	var previous string
	for _, s := range r.subjects {
		group, way := s.backEnd.title, s.front.title
		if s.feature != nil {
			group = s.feature.title
		}
		if s.other != nil {
			way = "*" + s.other.title + "*"
		}
		if s.build != "" {
			way += ", " + filepath.Base(s.build)
		}
		heading := ""
		if group != previous {
			heading, previous = "**"+group+"**", group
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s | %s |\n", heading, way,
			r.cpuText(s, small), r.cpuText(s, rows), r.cpuText(s, document), r.timeText(s, alone, p50), r.timeText(s, small, p99))
	}
	return b.String()
}

func (r *report) timeText(s *subject, in *load, figure func(turn) float64) string {
	switch c := r.find(s.name(), in); {
	case c == nil:
		return ""
	case c.err != nil:
		return failureText(c.err)
	default:
		return timeText(c.median(figure))
	}
}

// cpuText gives the bridge's CPU with the peer's as a multiple of it.
func (r *report) cpuText(s *subject, in *load) string {
	text := r.timeText(s, in, cpu)
	if ratio := r.cpuRatio(s.peer(), s.name(), in); ratio > 0 && s.other == nil {
		text += fmt.Sprintf(" (%.1f×)", ratio)
	}
	return text
}

// failureText keeps a peer's own words out of the page.
func failureText(err error) string {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return fmt.Sprint("HTTP ", refused.status)
	}
	if errors.Is(err, errNoReply) {
		return "no reply"
	}
	return "fails"
}

// callTargets are the bounds on one subject's CPU as a multiple of another's.
var callTargets = []struct {
	what, over, under string
	load              *load
	relation          string
	bound             float64
}{
	{"A `Struct` on gRPC, against the bare relay", "struct/stdio", "grpc-relay/stdio", small, atMost, 1.7},
	{"A typed method, against the bare relay", "typed/stdio", "grpc-relay/stdio", small, atMost, 1.7},
	{"The SDK proxy, against `/mcp` 2025-11-25", "sdk/stdio", "mcp/stdio", small, atLeast, 2},
	{"The SDK proxy, against `/mcp` 2026-07-28", "sdk/stdio", "modern/stdio", small, atLeast, 2},
	{"The SDK proxy, against REST `/v1`", "sdk/stdio", "rest/stdio", small, atLeast, 2},
	{"The SDK proxy, against `/mcp` with a server on HTTP", "sdk/http", "mcp/http", small, atLeast, 1.6},
	{"The SDK proxy, against `/mcp` with a gRPC service", "sdk/service", "mcp/service", small, atLeast, 1.5},
	{"ToolHive's vmcp, against `/mcp` with a server on HTTP", "vmcp/http", "mcp/http", small, atLeast, 20},
	{"1 MB of rows as a `Struct`, against the same as JSON text", "struct/stdio", "json/stdio", bulk, atMost, 3},
}

func (r *report) callTargets() (lines []string) {
	for _, t := range callTargets {
		if ratio := r.cpuRatio(t.over, t.under, t.load); ratio > 0 {
			lines = append(lines, targetLine(t.what, ratio, t.relation, t.bound, "%.2f × the CPU"))
		}
	}
	return lines
}

// details returns a table of all figures for each load.
func (r *report) details() string {
	var b strings.Builder
	for _, in := range loads {
		if !slices.ContainsFunc(r.cells, func(c *cell) bool { return c.load == in }) {
			continue
		}
		fmt.Fprintf(&b, "\n### %s\n\n| subject | calls/s | p50 | p99 | CPU per call | peak memory | driver's CPU | allocations |\n| --- |%s\n",
			in.title, strings.Repeat(" ---: |", 7))
		for _, s := range r.subjects {
			c := r.find(s.name(), in)
			if c == nil || c.err != nil {
				continue
			}
			allocations := ""
			if c.allocations > 0 {
				allocations = countText(c.allocations)
			}
			fmt.Fprintf(&b, "| %-18s | %7s | %8s | %8s | %16s | %4.0f MB | %8s | %5s |\n", s.name(), countText(c.median(rate)), timeText(c.median(p50)),
				timeText(c.median(p99)), r.cpuText(s, in), c.peak/1e6, timeText(c.median(func(t turn) float64 { return t.driverCPU })), allocations)
		}
	}
	return b.String()
}
