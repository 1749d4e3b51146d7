package bridge_test

import (
	"context"
	"encoding/json"
	"testing"

	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/server"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// notes is a server in the test's own process.
type notes struct {
	pb.UnimplementedToolServiceServer
}

func mountNotes(name string) bridge.Option {
	return bridge.WithServer(name, func(s grpc.ServiceRegistrar) { pb.RegisterToolServiceServer(s, notes{}) })
}

func (notes) ListTools(context.Context, *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	return &pb.ListToolsResponse{Tools: []*pb.Tool{{Name: "echo"}, {Name: "echo2"}, {Name: "whoami"}, {Name: "book"}, {Name: "panic"}}}, nil
}

func (notes) CallTool(ctx context.Context, req *pb.CallToolRequest) (*pb.CallToolResponse, error) {
	switch req.GetName() {
	case "whoami":
		principal, _ := server.Caller(ctx)
		return server.Text("%q", principal), nil
	case "panic":
		panic("a bug")
	case "book":
		form := server.Form("who", "Who?", server.StringField("name", "Name"), server.IntegerField("seats", "Seats"), server.BooleanField("window", "Window"))
		link := server.Link("pay", "Pay here.", "https://example.com/pay")
		var booking struct {
			Name  string
			Seats int64
		}
		filled, err := form.Answer(req, &booking)
		if err != nil {
			return nil, err
		}
		switch paid, err := link.Answer(req, nil); {
		case err != nil:
			return nil, err
		case filled == pb.ElicitAction_ELICIT_ACTION_UNSPECIFIED:
			return server.Ask(form, link), nil
		case filled != pb.ElicitAction_ELICIT_ACTION_ACCEPT || paid != filled:
			return server.Failure("not booked"), nil
		}
		return server.Text("%d for %s", booking.Seats, booking.Name), nil
	}
	var arguments map[string]json.RawMessage
	if err := server.Arguments(req, &arguments); err != nil {
		return nil, err
	}
	return server.Structured(arguments)
}

func TestAServerInProcess(t *testing.T) {
	t.Parallel()
	const key = "a-key-of-sixteen-or-more"
	cfg := bridge.Config{Auth: config.Auth{APIKeys: map[string]string{"ci": key}, AllowAnonymous: true}}
	r := start(t, cfg, mountNotes("s"))
	eachFront(t, r, func(t *testing.T, s scene) {
		const arguments = `{"big":9007199254740993,"text":"é"}`
		sameJSON(t, at(s.plain.call(s.ctx, call{tool: "echo", arguments: arguments}).result, "structuredContent"), arguments)
		equal(t, s.all.call(s.ctx, call{tool: "book", answer: func(question any) any {
			if str(question, "params", "mode") == "url" {
				return object{"action": "accept"}
			}
			return decode(`{"action":"accept","content":{"name":"Ada","seats":2,"window":true,"NAME":"not asked for"}}`)
		}}).text(), "2 for Ada")
		equal(t, s.all.call(s.ctx, call{tool: "book", answer: func(any) any { return object{"action": "decline"} }}).text(), "not booked")
	})
	equal(t, r.fail("panic", "", "INTERNAL").GetMayHaveRun(), true)
	equal(t, r.Reload(cfg), nil)
	equal(t, r.as(key).say("whoami", "")+r.with("mcp-grpc-caller-bin", `{"Principal":"key:ci"}`).say("whoami", ""), `"key:ci"""`)

	_, err := bridge.New(harness.One(harness.Demo()), mountNotes("s"))
	contains(t, err.Error(), "also given to WithServer")
}
