package compatible_test

import (
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// The bridge behind is upgraded first. A release with no SkillService or EventService sends it their methods as frames.
func TestSkillsAndEventsOfABackEnd(t *testing.T) {
	far := serve(t, harness.Binary(t), eras("-skills", "far", "-events", "push,poll", "-backlog", "3"))
	near := serve(t, releasedBinary(t), object{"s": object{"url": "grpc://" + far.GRPC + "/modern", "headers": object{"Authorization": "Bearer " + apiKey}}})
	const meta = `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}`
	for _, c := range []struct{ method, name, params, want string }{
		{"skills/list", "", "", "skill://refunds/SKILL.md"},
		{"events/poll", "tick", `"name": "tick", "cursor": "c2",`, `"e3"`},
		{"events/stream", "tick", `"name": "tick", "cursor": "c2",`, `"e3"`},
	} {
		body := `{"jsonrpc": "2.0", "id": 1, "method": "` + c.method + `", "params": {` + c.params + meta + `}}`
		_, until := near.open("POST", "/mcp", body, "Content-Type", "application/json", "Accept", "application/json, text/event-stream",
			"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", c.method, "Mcp-Name", c.name)
		until(c.want)
	}
}
