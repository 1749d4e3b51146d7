package console

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheBarKeepsToOneLine(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "terminal"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	c := New(os.Stdin, out)
	c.isTerminal = true
	c.Progress(1, 4, "copying")
	c.Progress(9, 4, "")
	c.Progress(math.NaN(), 4, "")
	c.Progress(77, 0, strings.Repeat("€", 99))
	c.Println("done")
	drawn, _ := os.ReadFile(out.Name())
	want := []string{"", "[######                  ] 1/4 copying", "[########################] 9/4", "NaN/4", "77 " + strings.Repeat("€", 25), "done\n"}
	if got := strings.Split(string(drawn), eraseLine); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
