package suggest

import (
	"slices"
	"strings"
	"testing"

	"github.com/agnivade/levenshtein"
	"pgregory.net/rapid"
)

// plainNear compares name with every candidate.
func plainNear(name string, candidates []string) (near []string) {
	want := newWord(name).folded
	var matches []match
	for _, candidate := range candidates {
		have := newWord(candidate).folded
		distance := levenshtein.ComputeDistance(want, have)
		contained := min(len(want), len(have)) >= 3 && (strings.Contains(have, want) || strings.Contains(want, have))
		if contained || distance <= max(2, len(want)/3) && distance < len(want) {
			matches = append(matches, match{candidate, distance})
		}
	}
	slices.SortFunc(matches, match.compare)
	for _, m := range matches[:min(len(matches), maxSuggestions)] {
		near = append(near, m.name)
	}
	return near
}

func TestNoShortcutChangesTheSuggestions(t *testing.T) {
	names := rapid.StringOfN(rapid.RuneFrom([]rune("abcAB_1é")), 0, 9, -1)
	rapid.Check(t, func(t *rapid.T) {
		name, candidates := names.Draw(t, "name"), rapid.SliceOfN(names, 0, 200).Draw(t, "candidates")
		if got, want := Near(name, candidates), plainNear(name, candidates); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
