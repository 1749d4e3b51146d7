package toolproto

import (
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// indexedBytes is about what an [Index] takes for each name, besides the name itself.
const indexedBytes = 512

// Index finds names by their identifiers.
type Index struct {
	names map[string][]string
	near  func() suggest.Index
}

// NewIndex returns the index of some distinct names, and about how many bytes it takes.
func NewIndex(names []string, spell func(string) Name) (_ *Index, bytes int) {
	x := &Index{names: make(map[string][]string, 2*len(names))}
	for _, name := range names {
		spelt := spell(name)
		x.names[spelt.Plain] = append(x.names[spelt.Plain], name)
		if spelt.Unique != spelt.Plain {
			x.names[spelt.Unique] = append(x.names[spelt.Unique], name)
		}
		bytes += len(name) + indexedBytes
	}
	x.near = sync.OnceValue(func() suggest.Index { return suggest.NewIndex(Identifiers(names, spell)) })
	return x, bytes
}

// Match returns the names that an identifier may stand for. The caller must not change them.
func (x *Index) Match(id string) []string { return x.names[id] }

// Near returns the identifiers that a misspelt one may have meant.
func (x *Index) Near(id string) []string { return x.near().Near(id) }
