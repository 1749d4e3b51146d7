package waist_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

func TestTheManualHasEachReason(t *testing.T) {
	page, err := os.ReadFile("../../../docs/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range waist.Reasons() {
		status := (&waist.Error{Reason: reason}).Status()
		if row := fmt.Sprintf("| `%s` | %s | %d |", reason, status.GRPC, status.HTTP); !strings.Contains(string(page), row) {
			t.Errorf("errors.md lacks %s", row)
		}
	}
}
