package core_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

func TestTheManualHasEachReason(t *testing.T) {
	page, err := os.ReadFile("../../../docs/errors.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, reason := range core.Reasons() {
		status := (&core.Error{Reason: reason}).Status()
		if row := fmt.Sprintf("| `%s` | %s | %d |", reason, status.GRPC, status.HTTP); !strings.Contains(string(page), row) {
			t.Errorf("errors.md lacks %s", row)
		}
	}
}
