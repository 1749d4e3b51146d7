// Package suggest finds the names that a misspelt one may have meant.
package suggest

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxSuggestions = 3
	maxLength      = 128 // comparing is quadratic, and nobody types more
)

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "", "/", "")

// Near returns up to three of the candidates that are close to name, closest
// first. Case and separators do not count.
func Near(name string, candidates []string) []string { return NewIndex(candidates).Near(name) }

// Index is candidates that are ready to be compared with many names.
type Index []word

type word struct {
	name, folded string
	runes        int
	// letters has a bit for each of its runes. Different runes may share one.
	letters uint64
}

func newWord(name string) word {
	w := word{name: name, folded: separators.Replace(strings.ToLower(name))}
	for _, r := range w.folded {
		w.runes++
		w.letters |= 1 << (r % 38) // which keeps the digits and the ASCII letters apart
	}
	return w
}

// leastDistance is a quick lower bound on the edits between two words.
func leastDistance(a, b word) int {
	return max(a.runes-b.runes, b.runes-a.runes, bits.OnesCount64(a.letters&^b.letters), bits.OnesCount64(b.letters&^a.letters))
}

// NewIndex returns the index of some candidates.
func NewIndex(candidates []string) Index {
	x := make(Index, 0, len(candidates))
	for _, candidate := range candidates {
		if w := newWord(candidate); len(w.folded) <= maxLength {
			x = append(x, w)
		}
	}
	return x
}

type match struct {
	name     string
	distance int
}

func (m match) compare(other match) int {
	return cmp.Or(cmp.Compare(m.distance, other.distance), cmp.Compare(m.name, other.name))
}

// Near is [Near] for the index's candidates.
func (x Index) Near(name string) []string {
	want := newWord(name)
	if want.folded == "" || len(want.folded) > maxLength {
		return nil
	}
	limit := min(max(2, len(want.folded)/3), len(want.folded)-1)
	var best []match
	for _, have := range x {
		m := match{have.name, leastDistance(want, have)}
		if len(best) == maxSuggestions && m.compare(best[maxSuggestions-1]) >= 0 {
			continue
		}
		contained := min(len(want.folded), len(have.folded)) >= 3 &&
			(strings.Contains(have.folded, want.folded) || strings.Contains(want.folded, have.folded))
		if !contained && m.distance > limit {
			continue
		}
		m.distance = levenshtein.ComputeDistance(want.folded, have.folded)
		if contained || m.distance <= limit {
			at, _ := slices.BinarySearchFunc(best, m, match.compare)
			best = slices.Insert(best, at, m)
			best = best[:min(len(best), maxSuggestions)]
		}
	}
	var names []string
	for _, m := range best {
		names = append(names, m.name)
	}
	return names
}

// Hint returns `; did you mean "a" or "b"?` to end a message with, or "" for no names.
func Hint(names []string) string {
	if len(names) == 0 {
		return ""
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return "; did you mean " + strings.Join(quoted, " or ") + "?"
}
