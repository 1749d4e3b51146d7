//go:build linux

package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws the figures for 100-byte arguments and a server on stdio as two panels of bars, cheapest subject first.
func (r *report) chart() string {
	const width, top, pitch, longest = 910, 68, 26, 290
	order := slices.DeleteFunc(slices.Clone(r.subjects), func(s *subject) bool { return s.backEnd != onStdio || s.feature != nil })
	slices.SortFunc(order, func(a, b *subject) int {
		return cmp.Compare(r.find(a.name(), small).median(cpu), r.find(b.name(), small).median(cpu))
	})
	var b strings.Builder
	height := top + pitch*len(order) + 12
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", width, height)
	b.WriteString(`<rect width="100%" height="100%" rx="6" fill="#fff"/>` + "\n")
	text := func(x float64, y int, attributes, words string) {
		fmt.Fprintf(&b, `<text x="%.1f" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(words))
	}
	for i, s := range order {
		title := "mcp-grpc: " + strings.ReplaceAll(s.front.title, "`", "")
		if s.other != nil {
			title = s.other.title
		}
		text(230, top+pitch*i+14, ` text-anchor="end"`, title)
	}
	for _, panel := range []struct {
		x, length   float64
		title, hint string
		load        *load
		figure      func(turn) float64
		label       func(float64) string
	}{
		{240, longest, "Own CPU per call", "64 callers, 100 B; less is better", small, cpu, timeText},
		{620, longest * 0.7, "Median latency", "one caller, 100 B; less is better", alone, p50, timeText},
	} {
		text(panel.x, 30, ` font-size="15" font-weight="bold"`, panel.title)
		text(panel.x, 50, ` fill="#59636e"`, panel.hint)
		var values []float64
		for _, s := range order {
			values = append(values, r.find(s.name(), panel.load).median(panel.figure))
		}
		for i, s := range order {
			colour := "#32383f"
			if s.other == nil {
				colour = "#0969da"
			} else if !s.other.relay {
				colour = "#afb8c1"
			}
			length := panel.length * values[i] / slices.Max(values)
			fmt.Fprintf(&b, `<rect x="%.0f" y="%d" width="%.1f" height="18" fill="%s"/>`+"\n", panel.x, top+pitch*i, length, colour)
			text(panel.x+length+6, top+pitch*i+14, "", panel.label(values[i]))
		}
	}
	return b.String() + "</svg>\n"
}
