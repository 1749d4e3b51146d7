package pattern

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
)

// maxCompared bounds the names that are compared with a pattern, since that takes the product of their lengths.
const maxCompared = 256

// Miss is a pattern that matches none of some names.
type Miss struct {
	Pattern
	// Near are the names that it would match but for a slip of the keyboard. A guard withholds them.
	Near []string
	// names are all that it was compared with.
	names []string
}

// Unmatched returns the patterns that match none of the names.
func (set Set) Unmatched(scope Scope, names []string) (misses []Miss) {
	for _, p := range set {
		if slices.ContainsFunc(names, func(name string) bool { return p.Match(scope, name) }) {
			continue
		}
		miss, forms := Miss{Pattern: p, names: names}, p.forms(scope)
		for _, name := range names {
			if old, renamed := scope.Renamed[name]; scope.near(forms, name) || renamed && scope.near(forms, old) {
				miss.Near = append(miss.Near, name)
			}
		}
		misses = append(misses, miss)
	}
	return misses
}

// IsPrecaution reports whether m is a wildcard that is near nothing, as one for tools that may yet come is.
func (m Miss) IsPrecaution() bool { return !m.IsLiteral() && m.Near == nil }

// Describe says that the setting has a pattern that matches nothing of a kind, and what it may have meant.
func (m Miss) Describe(setting, kind string) string {
	const most = 3
	meant := m.Near[:min(len(m.Near), most)]
	if meant == nil {
		meant = suggest.Near(m.Text, m.names)
	}
	return fmt.Sprintf("%s has %q, which matches no %s%s", setting, m.Text, kind, suggest.Hint(meant))
}

// forms returns p in [words], with and without what may be the server's name.
func (p Pattern) forms(scope Scope) []string {
	whole := words(p.Text)
	forms := []string{whole}
	if short := withoutPackage(p.Text); scope.Service && p.MayNameMethods() && !strings.HasPrefix(short, "*") {
		forms = append(forms, words(short))
	}
	if scope.Server == "" {
		return forms
	}
	server := words(scope.Server)
	// git_* names tools of the server git that begin so, and not all of them.
	if own, found := strings.CutPrefix(strings.TrimPrefix(whole, "mcp_"), server+"_"); found && strings.Trim(own, "*_") != "" {
		forms = append(forms, own)
	}
	if before, own, found := strings.Cut(p.Text, "__"); found && isNear(words(before), server) {
		forms = append(forms, words(own))
	}
	return forms
}

func (s Scope) near(forms []string, name string) bool {
	if len(name) > maxCompared {
		return false
	}
	fits := func(name string) bool {
		name = words(name)
		return slices.ContainsFunc(forms, func(form string) bool { return isNear(form, name) })
	}
	return fits(name) || s.Service && anyTail(name, fits)
}

// words returns a folded name with one underscore between its words, however they were parted.
func words(name string) string {
	var out []rune
	var last rune
	for _, r := range name {
		inWord := r == '*' || unicode.IsLetter(r) || unicode.IsDigit(r)
		parted := !inWord || unicode.IsUpper(r) && unicode.IsLower(last)
		if parted && (len(out) == 0 || out[len(out)-1] != '_') {
			out = append(out, '_')
		}
		if inWord {
			out = append(out, r)
		}
		last = r
	}
	return glob.Fold(string(out))
}

// The costs of slips. Two letters that are swapped are less likely to make another word.
const (
	swapCost = 1
	editCost = 2
)

// isNear reports whether pattern would match name but for a slip, or two in a long pattern.
func isNear(pattern, name string) bool {
	letters := len(pattern) - strings.Count(pattern, "*") - strings.Count(pattern, "_")
	wild := strings.Contains(pattern, "*")
	if !wild {
		pattern, name = strings.ReplaceAll(pattern, "_", ""), strings.ReplaceAll(name, "_", "")
	}
	allowed := editCost
	switch {
	case letters < 3:
		allowed = 0
	case wild && letters < 5: // get_* is not a slip for set_*
		allowed = swapCost
	case letters >= 12:
		allowed = 2 * editCost
	}
	if gap := len(name) - len(pattern); !wild && max(gap, -gap) > allowed {
		return false
	}
	return distance([]rune(pattern), []rune(name)) <= allowed
}

// distance returns the least cost of the slips that would make pattern match name.
func distance(pattern, name []rune) int {
	// Each row has, for one beginning of the pattern, the cost of each beginning of the name.
	width := len(name) + 1
	rows := make([]int, 3*width)
	older, last, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range row {
		row[j] = j * editCost
	}
	for i, p := range pattern {
		older, last, row = last, row, older
		row[0] = last[0]
		if p != '*' {
			row[0] += editCost
		}
		for j, n := range name {
			if p == '*' {
				row[j+1] = min(last[j+1], row[j])
				continue
			}
			cost := min(last[j], last[j+1], row[j]) + editCost
			if p == n {
				cost = min(cost, last[j])
			}
			if i > 0 && j > 0 && p == name[j-1] && pattern[i-1] == n {
				cost = min(cost, older[j-1]+swapCost)
			}
			row[j+1] = cost
		}
	}
	return row[len(name)]
}
