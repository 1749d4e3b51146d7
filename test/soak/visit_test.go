//go:build linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

type object = map[string]any

// client is a caller of one server on one front. Its calls may overlap.
type client interface {
	// call returns the text of a result, a *failure, or another error if the ending was not clear.
	call(ctx context.Context, c *call) (string, error)
	// leave ends the client, without telling the bridge if abruptly.
	leave(abruptly bool)
}

type front struct {
	name string
	open func(context.Context, *soak, *server) (client, error)
	// calls is the mean length of a visit. It is long where a visit starts a process.
	calls int
	// asks says that it can answer questions, and onlyEcho that it knows no other tool.
	asks, onlyEcho bool
}

var fronts = []*front{
	{name: "unary", open: openGRPC(unary, false), calls: 60, asks: true},
	{name: "unary in a session", open: openGRPC(unary, true), calls: 60, asks: true},
	{name: "stream", open: openGRPC(streamed, false), calls: 60, asks: true},
	{name: "interactive", open: openGRPC(interactive, false), calls: 60, asks: true},
	{name: "typed", open: openGRPC(typed, false), calls: 60, onlyEcho: true},
	{name: "REST", open: openREST, calls: 60, asks: true},
	{name: "plain REST", open: openPlain, calls: 60},
	{name: "/mcp, legacy", open: openMCP(overHTTP, harness.Legacy), calls: 60, asks: true},
	{name: "/mcp, modern", open: openMCP(overHTTP, harness.Modern), calls: 60, asks: true},
	{name: "transport, legacy", open: openMCP(overGRPC, harness.Legacy), calls: 40, asks: true},
	{name: "transport, modern", open: openMCP(overGRPC, harness.Modern), calls: 40, asks: true},
	{name: "stdio, legacy", open: openMCP(overStdio, harness.Legacy), calls: 30, asks: true},
	{name: "stdio, modern", open: openMCP(overStdio, harness.Modern), calls: 30, asks: true},
}

// failure is an error as the bridge states it.
type failure struct {
	reason, message string
	mayHaveRun      bool
}

func (f *failure) Error() string {
	return fmt.Sprintf("%s (may have run: %t): %s", f.reason, f.mayHaveRun, f.message)
}

var errVanished = errors.New("the caller vanished")

// call is one run of a tool. Its tag is in its arguments, and so in everything that belongs to it.
type call struct {
	front     *front
	server    *server
	tool, tag string
	arguments object
	// mustSay is what a result has besides the tag, and mustFail the reason if there can be none.
	mustSay, mustFail string
	// vanishAfter is when the caller hangs up, if it does; walksOff makes it do so at the question.
	vanishAfter time.Duration
	walksOff    bool
	// cameBack says that the caller has sent a second request, with answers.
	cameBack bool
	// err is how it ended.
	err error
}

var tags = regexp.MustCompile(`call-\d{8}`)

// owns returns an error unless text has the call's tag and no other.
func (c *call) owns(text string) error {
	found := tags.FindAllString(text, -1)
	for _, tag := range found {
		if tag != c.tag {
			return fmt.Errorf("it got something of another call's: %.300s", text)
		}
	}
	if found == nil {
		return fmt.Errorf("it got something without its tag: %.300s", text)
	}
	return nil
}

// asked checks a question before the call answers it.
func (c *call) asked(message string) error {
	if err := c.owns(message); err != nil || !c.walksOff {
		return err
	}
	return errVanished
}

// judge records how the call ended. It returns nil only for the call's own, whole result.
func (c *call) judge(result string, err error) error {
	switch {
	case err != nil:
	case c.mustFail != "":
		err = fmt.Errorf("it got a result, for %s: %.300s", c.mustFail, result)
	case !strings.Contains(result, c.mustSay):
		err = fmt.Errorf("its result lacks %.40q: %.300s", c.mustSay, result)
	default:
		err = c.owns(result)
	}
	c.arguments, c.mustSay, c.err = nil, "", err
	return err
}

var padding = strings.Repeat("p", 300<<10)

func (s *soak) plan(random *rand.Rand, f *front, server *server) *call {
	c := s.ledger.newCall(f, server, "echo")
	switch n := random.IntN(1000); {
	case f.onlyEcho:
	case n < 60 && f.asks:
		c.tool, c.mustSay, c.walksOff = "ask", "accept", n < 1
		c.arguments["rounds"] = 1 + n%2
	case n < 160:
		c.tool, c.arguments["steps"] = "chatter", 3
	case n < 170:
		c.mustSay = padding[:random.IntN(len(padding))]
		c.arguments["pad"] = c.mustSay
	case n < 173:
		c.tool, c.vanishAfter = "hang", 20*time.Millisecond
	case server.calm:
	case n < 210: // lines of rubbish, and then the result
		c.tool = "reply"
		c.arguments["text"] = "BADBYTE\x00\n[[[\n" + `{"jsonrpc":"2.0","id":"nobody's","result":{}}` + "\n" +
			`{"result":{"resultType":"complete","content":[{"type":"text","text":"` + c.tag + `"}]}`
	case n < 215:
		c.tool, c.arguments["text"], c.mustFail = "reply", `"result":{"content":oops}`, "BAD_SERVER_REPLY"
	case n < 216:
		c.tool, c.mustFail = "die", "SERVER_DIED"
	}
	if c.tool != "hang" && random.IntN(150) == 0 {
		c.vanishAfter = 1 + time.Duration(random.Int64N(int64(5*time.Millisecond)))
	}
	return c
}

// visit opens a client, makes some calls with it, up to three at a time, and leaves.
func (s *soak) visit(random *rand.Rand, limit int64) {
	f, server := fronts[random.IntN(len(fronts))], s.servers[random.IntN(len(s.servers))]
	lanes, length, abruptly := 1+random.IntN(3), 1+random.IntN(2*f.calls), random.IntN(10) == 0
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	client, err := f.open(ctx, s, server)
	if cancel(); err != nil {
		if refused := new(failure); server.calm || !errors.As(err, &refused) {
			s.ledger.fault("a client could not begin", fmt.Sprintf("%s on %s: %v", server.name, f.name, err))
		}
		return
	}
	defer client.leave(abruptly)
	var group sync.WaitGroup
	for range lanes {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		group.Go(func() {
			for made, failed := 0, 0; made <= length/lanes && failed < 3; made++ {
				n := s.begun.Add(1)
				if n > limit {
					return
				}
				if n%callsPerFault == 0 {
					select {
					case s.due <- struct{}{}:
					default:
					}
				}
				if err := s.make(client, s.plan(random, f, server)); err != nil && !errors.Is(err, errVanished) {
					failed++
					time.Sleep(50 * time.Millisecond) // as a client backs off, and then gives up
				}
			}
		})
	}
	group.Wait()
}

func (s *soak) make(client client, c *call) error {
	ctx, cancel := context.WithCancelCause(s.t.Context())
	defer cancel(nil)
	after, cause := harness.Patience, errors.New("it never ended")
	if c.vanishAfter > 0 {
		after, cause = c.vanishAfter, errVanished
	}
	defer time.AfterFunc(after, func() { cancel(cause) }).Stop()
	result, err := client.call(ctx, c)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return c.judge(result, err)
}
