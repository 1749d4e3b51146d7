package bridge_test

import (
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func TestAfterARestartAnEditorWhoseListFailedIsToldOfItsTools(t *testing.T) {
	t.Parallel()
	cfg := manyServers(t, 1, config.StateNone)
	r := start(t, cfg)
	<-r.Ready()
	h := r.connect("http", legacy, "", "")
	h.result("tools/list", `{}`)
	h.refusal("tools/list", `{"cursor":"none of its own"}`)
	r.Stop()

	r = start(t, cfg)
	<-r.Ready()
	equal(t, h.comeBack(r).noticesOfTools(), 1)
}
