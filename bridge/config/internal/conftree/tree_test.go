package conftree

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestNodesKnowTheirLines(t *testing.T) {
	for name, text := range map[string]string{
		"a.json": "{ /* one\ntwo */\n\"a\": {\u00a0\n\"b\": 1.50,},}",
		"a.yaml": "# one\n\na:\n  b: 1.50",
		"a.toml": "# one\n\n[a]\nb = 1.50",
	} {
		root, _, err := Parse(name, []byte(text))
		if b := root.Get("a").Get("b"); err != nil || !b.Is(Number) || b.Text != "1.50" || b.Line != 4 || root.Get("a").Line != 3 {
			t.Errorf("%s: got %+v, %v", name, b, err)
		}
	}
}

func TestGrowthIsBounded(t *testing.T) {
	doubling := "a0: &a0 [x, x]\n"
	for i := range 30 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{"wide.yaml": doubling, "loop.yaml": "a: &a [*a]", "deep.json": strings.Repeat("[", 500)} {
		if _, _, err := Parse(name, []byte(text)); err == nil || !strings.Contains(err.Error(), "too deeply") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDotenv(t *testing.T) {
	got, err := Dotenv([]byte("A = b c # note\nB=x#y\nC= # note\nD=\"1\n2\"\nE='\\n'"))
	if want := map[string]string{"A": "b c", "B": "x#y", "C": "", "D": "1\n2", "E": `\n`}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Dotenv([]byte("A=1\nB=\"open\n")); err == nil || !strings.HasPrefix(err.Error(), "line 2:") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1, /* b */ "c",],}`, "a: &a {b: 1}\nc: {<<: *a}", "[[a.b]]\nc = [{d = 1}]\n[a.b.e]", "A='b'"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Dotenv(data)
		errs := []error{err}
		for _, name := range []string{"a.json", "a.yaml", "a.toml"} {
			root, _, err := Parse(name, data)
			if errs = append(errs, err); err == nil && root == nil {
				t.Errorf("%s: neither a tree nor an error", name)
			}
		}
		for _, err := range errs {
			if at, ok := errors.AsType[*Error](err); err != nil && (!ok || at.Line < 1) {
				t.Errorf("%v has no line", err)
			}
		}
	})
}
