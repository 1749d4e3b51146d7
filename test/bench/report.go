//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

type report struct {
	*options
	cells    []*cell
	listings []listing
	// targets are the lines of the list of targets, except those that follow from cells.
	targets []string
	notes   []string
}

const atMost, atLeast = "at most", "at least"

// targetLine returns a figure beside its target. A bound of 0 is no target.
func targetLine(what string, value float64, relation string, bound float64, format string) string {
	line := fmt.Sprintf("- %s: "+format, strings.ToUpper(what[:1])+what[1:], value)
	switch {
	case bound == 0:
		return line + ".\n"
	case relation == atMost && value > bound, relation == atLeast && value < bound:
		return fmt.Sprintf("%s. **Missed:** the target is %s %g.\n", line, relation, bound)
	}
	return fmt.Sprintf("%s. The target is %s %g.\n", line, relation, bound)
}

func (r *report) atMost(what string, value, bound float64, format string) {
	r.targets = append(r.targets, targetLine(what, value, atMost, bound, format))
}

// markdown returns the figures, with the chart for the manual or else with all details.
func (r *report) markdown(forManual bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Measured on %d cores of %s with %s. Each figure is the median of %d rounds of %v for 64 small calls, and otherwise of %d.\n",
		runtime.NumCPU(), processor(), runtime.Version(), r.rounds, r.duration, r.roundsOf(rows))
	if forManual {
		b.WriteString("\n![CPU per call and latency with a server on stdio, for 100-byte arguments](performance.svg)\n")
	}
	b.WriteString(r.table())
	if lines := append(r.callTargets(), r.targets...); len(lines) > 0 {
		b.WriteString("\n### Targets\n\n" + strings.Join(lines, ""))
	}
	for _, note := range r.notes {
		b.WriteString("\n" + note + "\n")
	}
	if forManual {
		return b.String()
	}
	b.WriteString(r.details())
	if r.listings != nil {
		fmt.Fprintf(&b, "\n### %d servers\n\n| tools of each | ready | first list | next list | peak memory |\n|%s\n", scaleServers, strings.Repeat(" ---: |", 5))
	}
	for _, m := range r.listings {
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %.0f MB |\n", countText(float64(m.tools)), timeText(m.ready), timeText(m.first), timeText(m.again), m.peak/1e6)
	}
	return b.String()
}

// write replaces the chart, and what stands between the markers of the manual's page.
func (r *report) write(root string) error {
	const opening, closing = "<!-- figures: written by `make bench ARGS=-write` -->\n", "<!-- end of figures -->"
	path := filepath.Join(root, "docs", "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return fmt.Errorf("%s lacks the markers %q and %q", path, opening, closing)
	}
	return errors.Join(
		os.WriteFile(path, []byte(before+opening+"\n"+r.markdown(true)+"\n"+closing+after), 0o644),
		os.WriteFile(filepath.Join(root, "docs", "performance.svg"), []byte(r.chart()), 0o644))
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return runtime.GOARCH
}

func timeText(seconds float64) string {
	switch {
	case seconds >= 0.9995:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds >= 0.0009995:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	}
	return fmt.Sprintf("%.3g µs", seconds*1e6)
}

func countText(n float64) string {
	switch whole := int(n + 0.5); {
	case whole >= 1000:
		return fmt.Sprintf("%d,%03d", whole/1000, whole%1000)
	case whole >= 100:
		return fmt.Sprint(whole)
	}
	return fmt.Sprintf("%.3g", n)
}
