package bridge_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

func TestOverridesLeaveTheChoiceInAOneof(t *testing.T) {
	t.Parallel()
	// A oneof has one form in a schema if it is the whole message, and another if it is not.
	for _, more := range []string{"", "string note = 900;"} {
		path := filepath.Join(t.TempDir(), "orders.proto")
		equal(t, os.WriteFile(path, []byte(`syntax = "proto3"; package shop.v1; service Orders { rpc Echo(Order) returns (Order); }
			message Order { oneof op { int64 by_id = 1; Put put = 901; int64 last = 902; } `+more+` }
			message Put { bool prev = 1; }`), 0o600), nil)
		server := orders(testservice.Start(t, "v1"))
		server.Descriptors = []string{path}
		server.ToolOverrides = overrides{"Orders_Echo": {Fixed: values{"put.prev": []byte(`true`)}}}
		r := start(t, harness.One(server))
		contains(t, r.say("Orders_Echo", `{"by_id":7}`), `"byId":"7"`)
		contains(t, r.say("Orders_Echo", `{"_fields":["put"]}`), `"put":{"prev":true}`)
		contains(t, r.say("Orders_Echo", `{"last":8}`), `"last":"8"`)
		for _, arguments := range []string{`{}`, `{"put":{}}`, `{"byId":null}`} {
			contains(t, r.say("Orders_Echo", arguments), `"put":{"prev":true}`)
		}
	}
}

func TestANullThatTheSchemaDoesNotTakeGetsTheDefault(t *testing.T) {
	t.Parallel()
	defaults := values{"item": []byte(`"tea"`), "shipping": []byte(`{"speed":"FAST"}`)}
	r := start(t, harness.One(shop(t, overrides{"place": {Defaults: defaults}})))
	sameJSON(t, r.say("place", `{"tenantId":"a","item":null,"shipping":null}`), `["place",{"tenantId":"a","item":"tea","shipping":null}]`)
}

func TestWhatFixedValuesAddToACallIsBounded(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 10_000)
	r := start(t, harness.One(shop(t, overrides{"place": {Fixed: values{"lines.currency": []byte(encode(long))}}})))
	lines := func(count int) string {
		return `{"tenantId":"a","item":"b","lines":[{}` + strings.Repeat(",{}", count-1) + `]}`
	}
	equal(t, strings.Count(r.say("place", lines(100)), long), 100)
	equal(t, r.fail("place", lines(500), "REQUEST_TOO_LARGE").GetMayHaveRun(), false)
}

func TestListsAroundAnOverriddenFieldAreBounded(t *testing.T) {
	t.Parallel()
	server := shop(t, placeOrder)
	server.ValidateArguments = "none"
	r := start(t, harness.One(server))
	contains(t, r.say("place_order", `{"lines":[[[[{}]]]]}`), "EUR")
	r.fail("place_order", `{"lines":[[[[[{}]]]]]}`, "INVALID_ARGUMENTS")
}
