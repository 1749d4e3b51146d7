package client

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

const (
	// maxQuestions is how many questions of a call are remembered, and how many may wait.
	maxQuestions = 256
	// maxRefusals stops a callback that gives a wrong answer for ever.
	maxRefusals = 20
)

// Question is something that a tool asks in the middle of a call.
type Question struct {
	// Request is what is asked.
	Request *mcpgrpcv1.InputRequest
	// Refusal is nil the first time. After that it says what was wrong with Previous.
	Refusal *mcpgrpcv1.Error
	// Previous is the answer that was refused.
	Previous *mcpgrpcv1.InputResponse
}

// Callbacks receive what happens during a call. Each may be nil.
type Callbacks struct {
	// Answer answers one question at a time, on a goroutine of its own. It is called again if
	// its answer is refused; the twentieth refusal ends the call, as an error from it does.
	// Its context ends when the question is withdrawn or the call is over: it must then
	// return, and what it returns is ignored.
	Answer func(context.Context, Question) (*mcpgrpcv1.InputResponse, error)
	// Progress, Log and Notification run in order on the goroutine that called [Call].
	// Logs come only if the request's context has a log level.
	Progress     func(*mcpgrpcv1.Progress)
	Log          func(*mcpgrpcv1.LogMessage)
	Notification func(*mcpgrpcv1.Notification)
}

type interactiveStream = grpc.BidiStreamingClient[mcpgrpcv1.CallToolInteractiveRequest, mcpgrpcv1.CallToolInteractiveResponse]

// Call runs a tool on the two-way stream. The outcome is a result, unless the request declares
// tasks. A tool that ran and failed is a result too: see its IsError. No callback runs after
// Call has returned.
//
// With an Answer callback, a request that declares no capabilities declares forms. In a
// session it has the session's instead.
func Call(ctx context.Context, conn grpc.ClientConnInterface, req *mcpgrpcv1.CallToolRequest, on Callbacks) (*mcpgrpcv1.CallToolResponse, error) {
	if on.Answer != nil && req.GetContext().GetCapabilities() == nil && !inSession(ctx) {
		declaring := &mcpgrpcv1.CallToolRequest{Context: &mcpgrpcv1.RequestContext{Capabilities: &mcpgrpcv1.ClientCapabilities{
			Elicitation: &mcpgrpcv1.ElicitationCapability{Form: &structpb.Struct{}},
		}}}
		proto.Merge(declaring, req)
		req = declaring
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := mcpgrpcv1.NewToolServiceClient(conn).CallToolInteractive(ctx)
	if err != nil {
		return nil, err
	}
	if err := send(stream, &mcpgrpcv1.CallToolInteractiveRequest{Step: &mcpgrpcv1.CallToolInteractiveRequest_Call{Call: req}}); err != nil {
		return nil, err
	}
	c := &callStream{stream: stream, on: on, pending: make(chan pendingAnswer, maxQuestions)}
	var answerer sync.WaitGroup
	var answerErr error
	answerer.Go(func() {
		if answerErr = c.answer(ctx); answerErr != nil {
			cancel()
		}
	})
	outcome, err := c.receive(ctx)
	cancel()
	answerer.Wait()
	if err != nil && answerErr != nil {
		err = answerErr
	}
	return outcome, err
}

// send ignores io.EOF, which only says that Recv has the stream's status.
func send(stream interactiveStream, m *mcpgrpcv1.CallToolInteractiveRequest) error {
	if err := stream.Send(m); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type callStream struct {
	stream  interactiveStream
	on      Callbacks
	pending chan pendingAnswer
	// asked is the latest questions, since nothing says that an answer was taken. It belongs to receive.
	asked []*question
}

type question struct {
	*mcpgrpcv1.Question
	ctx      context.Context
	withdraw context.CancelFunc
	refusals int                      // belongs to receive
	previous *mcpgrpcv1.InputResponse // belongs to answer
}

type pendingAnswer struct {
	*question
	refusal *mcpgrpcv1.Error
}

func (c *callStream) receive(ctx context.Context) (*mcpgrpcv1.CallToolResponse, error) {
	var fullError *mcpgrpcv1.Error
	for {
		m, err := c.stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil, status.Error(codes.Internal, "the stream ended with no outcome")
		case err != nil && fullError != nil: // the status's own copy may have been cut
			return nil, statusError(status.Code(err), fullError, status.Convert(err).Details())
		case err != nil:
			return nil, err
		}
		switch event := m.GetEvent().(type) {
		case *mcpgrpcv1.CallToolInteractiveResponse_Result:
			return &mcpgrpcv1.CallToolResponse{Outcome: &mcpgrpcv1.CallToolResponse_Result{Result: event.Result}}, nil
		case *mcpgrpcv1.CallToolInteractiveResponse_Task:
			return &mcpgrpcv1.CallToolResponse{Outcome: &mcpgrpcv1.CallToolResponse_Task{Task: event.Task}}, nil
		case *mcpgrpcv1.CallToolInteractiveResponse_UnknownResult:
			return &mcpgrpcv1.CallToolResponse{Outcome: &mcpgrpcv1.CallToolResponse_UnknownResult{UnknownResult: event.UnknownResult}}, nil
		case *mcpgrpcv1.CallToolInteractiveResponse_Error:
			fullError = event.Error
		case *mcpgrpcv1.CallToolInteractiveResponse_Question:
			err = c.ask(ctx, event.Question)
		case *mcpgrpcv1.CallToolInteractiveResponse_Refused:
			err = c.askAgain(event.Refused)
		case *mcpgrpcv1.CallToolInteractiveResponse_Withdrawn:
			if q := c.find(event.Withdrawn.GetId()); q != nil {
				q.withdraw()
			}
		case *mcpgrpcv1.CallToolInteractiveResponse_Progress:
			notify(c.on.Progress, event.Progress)
		case *mcpgrpcv1.CallToolInteractiveResponse_Log:
			notify(c.on.Log, event.Log)
		case *mcpgrpcv1.CallToolInteractiveResponse_Notification:
			notify(c.on.Notification, event.Notification)
		}
		if err != nil {
			return nil, err
		}
	}
}

func notify[T any](callback func(T), event T) {
	if callback != nil {
		callback(event)
	}
}

// find returns a question that has not been withdrawn, or nil.
func (c *callStream) find(id string) *question {
	for _, q := range c.asked {
		if q.GetId() == id && q.ctx.Err() == nil {
			return q
		}
	}
	return nil
}

func (c *callStream) ask(ctx context.Context, m *mcpgrpcv1.Question) error {
	if c.on.Answer == nil {
		return status.Error(codes.FailedPrecondition, "the tool asked a question, and the call has no Answer callback")
	}
	if len(c.asked) == maxQuestions {
		c.asked[0].withdraw()
		c.asked = c.asked[1:]
	}
	q := &question{Question: m}
	q.ctx, q.withdraw = context.WithCancel(ctx)
	c.asked = append(c.asked, q)
	return c.enqueue(pendingAnswer{question: q})
}

func (c *callStream) askAgain(m *mcpgrpcv1.AnswerRefused) error {
	q := c.find(m.GetId())
	if q == nil { // the answer crossed a withdrawal
		return nil
	}
	if q.refusals++; q.refusals == maxRefusals {
		return statusError(codes.InvalidArgument, m.GetError(), nil)
	}
	return c.enqueue(pendingAnswer{q, m.GetError()})
}

func (c *callStream) enqueue(t pendingAnswer) error {
	select {
	case c.pending <- t:
		return nil
	default:
		return status.Errorf(codes.ResourceExhausted, "more than %d questions wait for an answer", maxQuestions)
	}
}

func (c *callStream) answer(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case t := <-c.pending:
			if t.ctx.Err() != nil {
				continue
			}
			response, err := c.on.Answer(t.ctx, Question{Request: t.GetRequest(), Refusal: t.refusal, Previous: t.previous})
			if t.ctx.Err() != nil {
				continue
			}
			if err == nil {
				t.previous = response
				err = send(c.stream, &mcpgrpcv1.CallToolInteractiveRequest{Step: &mcpgrpcv1.CallToolInteractiveRequest_Answer{
					Answer: &mcpgrpcv1.Answer{Id: t.GetId(), Response: response},
				}})
			}
			if err != nil {
				return err
			}
		}
	}
}
