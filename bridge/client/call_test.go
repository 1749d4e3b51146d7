package client_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

type caller func(ctx context.Context, tool, arguments string, on client.Callbacks) (text string, err error)

func start(t *testing.T, revision string) caller {
	conn := dial(t, harness.Start(t, harness.One(harness.Server(revision))).GRPC)
	return func(ctx context.Context, tool, arguments string, on client.Callbacks) (text string, err error) {
		req := &pb.CallToolRequest{Name: tool, ArgumentsJson: arguments, Context: &pb.RequestContext{LogLevel: pb.LogLevel_LOG_LEVEL_INFO}}
		outcome, err := client.Call(ctx, conn, req, on)
		if req.GetContext().GetCapabilities() != nil {
			t.Error("Call changed its request")
		}
		for _, block := range outcome.GetResult().GetContent() {
			text += block.GetText().GetText()
		}
		return text, err
	}
}

func answering(answer func(context.Context, client.Question) (*pb.InputResponse, error)) client.Callbacks {
	return client.Callbacks{Answer: answer}
}

func TestQuestionsTakeTurnsAndAreAskedAgain(t *testing.T) {
	for _, revision := range []string{harness.Legacy, harness.Modern} {
		turns := 0 // unguarded, for the race detector
		text, err := start(t, revision)(harness.Context(t), "ask", `{"kinds": "form,form,form", "rounds": 2}`,
			answering(func(_ context.Context, q client.Question) (*pb.InputResponse, error) {
				if turns++; q.Refusal == nil {
					return client.Submit(map[string]any{"name": "Ada", "age": -1})
				}
				name := q.Previous.GetElicit().GetContent().AsMap()["name"]
				return client.Submit(map[string]any{"name": name, "likes": []string{"tea"}})
			}))
		if err != nil || turns != 12 || strings.Count(text, `{"likes":["tea"],"name":"Ada"}`) != 6 {
			t.Errorf("%s: %d turns gave %s, %v", revision, turns, text, err)
		}
	}
}

// withdrawer withdraws its first question once that is being answered, asks another, and
// returns the id of the first answer that it gets.
type withdrawer struct {
	pb.UnimplementedToolServiceServer
	answering chan struct{}
}

func (w withdrawer) CallToolInteractive(stream pb.ToolService_CallToolInteractiveServer) error {
	send := func(text string) error {
		event := new(pb.CallToolInteractiveResponse)
		return cmp.Or(protojson.Unmarshal([]byte(text), event), stream.Send(event))
	}
	if _, err := stream.Recv(); cmp.Or(err, send(`{"question": {"id": "1"}}`)) != nil {
		return errors.New("no call came")
	}
	<-w.answering
	if err := cmp.Or(send(`{"withdrawn": {"id": "1"}}`), send(`{"refused": {"id": "1"}}`), send(`{"question": {"id": "2"}}`)); err != nil {
		return err
	}
	m, err := stream.Recv()
	return cmp.Or(err, send(`{"result": {"structuredContentJson": "`+m.GetAnswer().GetId()+`"}}`))
}

func TestAWithdrawalEndsItsCallbackAndNotTheCall(t *testing.T) {
	w, server, listener := withdrawer{answering: make(chan struct{})}, grpc.NewServer(), harness.Listen(t)
	pb.RegisterToolServiceServer(server, w)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	turns := 0
	outcome, err := client.Call(harness.Context(t), dial(t, listener.Addr().String()), &pb.CallToolRequest{},
		answering(func(ctx context.Context, _ client.Question) (*pb.InputResponse, error) {
			if turns++; turns == 1 {
				close(w.answering)
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return client.Decline(), nil
		}))
	if got := outcome.GetResult().GetStructuredContentJson(); err != nil || got != "2" {
		t.Errorf("the server got the answer to %q, with %v; want the one to 2", got, err)
	}
}

func TestHowACallEnds(t *testing.T) {
	call, ctx := start(t, harness.Modern), harness.Context(t)

	mine := errors.New("mine")
	if _, err := call(ctx, "ask", `{}`, answering(func(context.Context, client.Question) (*pb.InputResponse, error) { return nil, mine })); !errors.Is(err, mine) {
		t.Errorf("a failing callback gave %v", err)
	}

	_, err := call(ctx, "ask", `{}`, answering(func(context.Context, client.Question) (*pb.InputResponse, error) { return client.Submit(nil) }))
	if client.ErrorOf(err).GetReason() != pb.ErrorReason_ERROR_REASON_INVALID_ANSWER {
		t.Errorf("a callback that is always wrong gave %v", err)
	}

	short, cancel := context.WithCancel(ctx)
	_, err = call(short, "ask", `{}`, answering(func(ctx context.Context, _ client.Question) (*pb.InputResponse, error) {
		cancel()
		return nil, ctx.Err()
	}))
	if status.Code(err) != codes.Canceled {
		t.Errorf("a cancel during a question gave %v", err)
	}

	long := strings.Repeat("x", 20_000)
	_, err = call(ctx, "reply", `{"text": "\"error\": {\"code\": 7, \"message\": \"`+long+`\"}"}`, client.Callbacks{})
	if detail := client.ErrorOf(err); detail.GetTruncated() || detail.GetJsonRpc().GetMessage() != long {
		t.Errorf("a long error was cut: %.100v", err)
	}
}

func TestAnAnswerKeepsEveryDigit(t *testing.T) {
	for _, age := range []any{int64(9007199254740993), uint64(9007199254740993), json.Number("9007199254740993")} {
		answer, err := client.Submit(map[string]any{"age": age, "likes": []string{}})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := convert.ToJSON(answer); !strings.Contains(string(got), `{"age":9007199254740993,"likes":[]}`) {
			t.Errorf("a %T became %s, %v", age, got, err)
		}
	}
	if answer, err := client.Submit(map[string]any{"age": 36, "height": 1.7}); err != nil || answer.GetElicit().GetExactJson() != "" {
		t.Errorf("got %v, %v", answer, err)
	}
}

func TestACallInASessionHasItsCapabilities(t *testing.T) {
	ctx, conn := harness.Context(t), dial(t, harness.Start(t, harness.One(harness.Server(harness.Modern))).GRPC)
	session, err := pb.NewSessionServiceClient(conn).CreateSession(ctx, &pb.CreateSessionRequest{Context: &pb.RequestContext{
		Capabilities: &pb.ClientCapabilities{Elicitation: &pb.ElicitationCapability{Url: new(structpb.Struct)}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.Call(client.WithSession(ctx, session.GetSessionId()), conn, &pb.CallToolRequest{Name: "ask", ArgumentsJson: `{"kinds": "url"}`},
		answering(func(context.Context, client.Question) (*pb.InputResponse, error) { return client.Visit(), nil })); err != nil {
		t.Error(err)
	}
}

func TestProgressLogsAndLargeReplies(t *testing.T) {
	call, ctx := start(t, harness.Modern), harness.Context(t)
	var progress float64
	var logs int
	_, err := call(ctx, "chatter", `{"steps": 3}`, client.Callbacks{
		Progress: func(p *pb.Progress) { progress = p.GetProgress() },
		Log:      func(*pb.LogMessage) { logs++ },
	})
	if err != nil || progress != 3 || logs != 3 {
		t.Errorf("progress %v, %d logs, %v", progress, logs, err)
	}
	if text, err := call(ctx, "big", `{"bytes": 5000000}`, client.Callbacks{}); len(text) != 5_000_000 {
		t.Errorf("%d bytes, %v", len(text), err)
	}
}
