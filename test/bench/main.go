//go:build linux

// Bench measures the bridge beside its peers and beside bare relays.
// The method is in docs/performance.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

type options struct {
	subjects           []*subject
	loads              []*load
	parts              []string
	rounds             int
	duration           time.Duration
	era, profile, vmcp string
	smoke, write       bool
	npm                bool
}

var allParts = []string{"calls", "idle", "large", "watch", "scale", "events", "editors"}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	l, err := newLab(o)
	if err != nil {
		return err
	}
	// The build comes first, since it may need the network.
	if os.Getenv(isolatedVariable) == "" {
		if err := l.build(); err != nil {
			return err
		}
		if ran, err := rerunIsolated(); ran {
			return err
		}
	} else if err := raiseLoopback(); err != nil {
		fmt.Fprintln(os.Stderr, "bench: no loopback in the network namespace:", err)
		os.Exit(notIsolated)
	}
	r := &report{options: o}
	isolated := func(s *subject) bool { return s.other != nil && s.other.isolated }
	if !onlyLoopback() && slices.ContainsFunc(o.subjects, isolated) {
		o.subjects = slices.DeleteFunc(o.subjects, isolated)
		r.notes = append(r.notes, "Peers that reach beyond loopback are left out, since no network namespace could be made.")
	}
	if err := os.MkdirAll(l.work, 0o750); err != nil {
		return err
	}
	parts := map[string]func(*report) error{"calls": l.calls, "idle": l.idle, "large": l.large, "watch": l.watch, "scale": l.scale, "events": l.events, "editors": l.editors}
	for _, name := range o.parts {
		if err := parts[name](r); err != nil {
			return fmt.Errorf("%s: %w (the logs are in %s)", name, err, l.work)
		}
	}
	if o.smoke {
		fmt.Println(strings.Join(append(r.notes, "Every subject ran, and every reply was right."), "\n"))
	} else {
		fmt.Print(r.markdown(false))
	}
	if o.write {
		if err := r.write(l.root); err != nil {
			return err
		}
	}
	return os.RemoveAll(l.work)
}

func parseFlags() (*options, error) {
	o := new(options)
	subjectList := flag.String("subjects", "*/*", "patterns of FRONT/SERVER or FRONT/FEATURE, such as mcp/*,*/service")
	loadList := flag.String("loads", "*", "any of small, alone, rows, document and bulk")
	parts := flag.String("parts", "", "any of "+strings.Join(allParts, ",")+" (default: all, or calls if subjects or loads are given)")
	flag.StringVar(&o.vmcp, "vmcp", "", "also measure ToolHive's vmcp, whose program is at the absolute `PATH`")
	var builds []string
	flag.Func("against", "also measure another build of the bridge, at the absolute `PATH`; may be repeated", func(path string) error {
		builds = append(builds, path)
		return nil
	})
	flag.IntVar(&o.rounds, "rounds", 9, "rounds for each figure, whose median is reported; at most 3 for loads other than small")
	flag.DurationVar(&o.duration, "duration", 250*time.Millisecond, "length of one subject's turn in a round")
	flag.StringVar(&o.era, "era", "legacy", "era of the echo server behind the bridge: legacy, as for the peers, or modern")
	flag.StringVar(&o.profile, "profile", "", "write each Go subject's CPU and allocation profiles to `DIR`")
	flag.BoolVar(&o.smoke, "smoke", false, "only check that every subject runs and every reply is right")
	flag.BoolVar(&o.npm, "npm", false, "give the editors real servers from test/peers, not echo servers")
	flag.BoolVar(&o.write, "write", false, "rewrite the figures and the chart in docs/")
	flag.Parse()

	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	narrowed := given["subjects"] || given["loads"] || given["against"]
	switch o.parts = allParts; {
	case *parts != "":
		o.parts = strings.Split(*parts, ",")
	case narrowed:
		o.parts = allParts[:1]
	}
	for _, part := range o.parts {
		if !slices.Contains(allParts, part) {
			return nil, fmt.Errorf("there is no part %q; choose from %v", part, allParts)
		}
	}
	available := slices.DeleteFunc(allSubjects(), func(s *subject) bool { return s.other == vmcp && o.vmcp == "" })
	var subjectErr, loadErr error
	o.subjects, subjectErr = choose(available, *subjectList, (*subject).name)
	o.loads, loadErr = choose(loads, *loadList, func(in *load) string { return in.name })
	if err := errors.Join(subjectErr, loadErr); err != nil {
		return nil, err
	}
	o.subjects = withBuilds(o.subjects, builds)
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag", flag.Arg(0))
	case o.rounds < 1 || o.duration <= 0:
		return nil, errors.New("-rounds and -duration must be positive")
	case o.era != "legacy" && o.era != "modern":
		return nil, errors.New("-era is legacy or modern")
	case o.write && (narrowed || *parts != "" || o.smoke || o.npm || o.profile != "" || o.era != "legacy"):
		return nil, errors.New("-write needs a full run, with no flags but -rounds, -duration and -vmcp")
	case o.smoke:
		o.rounds, o.duration = 1, 10*time.Millisecond
		o.loads = slices.DeleteFunc(o.loads, func(in *load) bool { return in == alone })
	}
	return o, nil
}

// choose returns those of all whose names match a list of patterns.
func choose[T any](all []T, list string, nameOf func(T) string) ([]T, error) {
	var names []string
	for _, item := range all {
		names = append(names, nameOf(item))
	}
	chosen := map[string]bool{}
	for pattern := range strings.SplitSeq(list, ",") {
		matched := false
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok { // a bad pattern matches nothing
				chosen[name], matched = true, true
			}
		}
		if !matched {
			return nil, fmt.Errorf("%q matches none of %v", pattern, names)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !chosen[nameOf(item)] }), nil
}
