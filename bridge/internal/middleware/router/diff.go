package router

import (
	"iter"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// diff adds to a change how one server's tools differ from before.
func diff(change *core.Change, before, after []core.Item) {
	if len(before) == len(after) && (len(after) == 0 || &before[0] == &after[0]) ||
		slices.EqualFunc(before, after, func(a, b core.Item) bool { return a.Hash == b.Hash }) {
		return
	}
	old := make(map[string][2]uint64, len(before))
	for _, item := range before {
		old[item.Name] = item.Hash
	}
	still := make(map[string]bool, len(before))
	for _, item := range after {
		switch hash, known := old[item.Name]; {
		case !known:
			change.Added = append(change.Added, item)
			continue
		case hash != item.Hash:
			change.Changed = append(change.Changed, item)
		}
		still[item.Name] = true
	}
	for _, item := range before {
		if !still[item.Name] {
			change.Removed = append(change.Removed, item)
		}
	}
}

// inParts yields a change in parts of about a page each.
func inParts(whole core.Change, present func(core.Item) core.Item) iter.Seq[*core.Change] {
	return func(yield func(*core.Change) bool) {
		part, room := &core.Change{Snapshot: whole.Snapshot}, pageBytes
		for kind, items := range [][]core.Item{whole.Removed, whole.Changed, whole.Added} {
			for _, item := range items {
				if len(item.JSON) > room && room < pageBytes {
					if part.More = true; !yield(part) {
						return
					}
					part, room = new(core.Change), pageBytes
				}
				room -= len(item.JSON)
				into := []*[]core.Item{&part.Removed, &part.Changed, &part.Added}[kind]
				*into = append(*into, present(item))
			}
		}
		part.Revision, part.Missing = whole.Revision, whole.Missing
		yield(part)
	}
}
