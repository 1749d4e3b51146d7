package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/login"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/store/seal"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// questionKey names the question with the link, and marks its request state.
	questionKey = "signIn"
	// signInPoll is how often a wait looks at the account, which reads the store less often.
	signInPoll = 200 * time.Millisecond
	watchPoll  = time.Second
)

// placeholder describes a server that tells nothing to a user who has not signed in. A host learns
// the capabilities only once, so it has all that have lists.
var placeholder = rawjson.Object{
	rawjson.M("supportedVersions", rawjson.Strings([]string{mcp.Modern})),
	rawjson.M("capabilities", rawjson.Value(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}}`)),
}

var private = rawjson.Object{rawjson.M("ttlMs", rawjson.Int(0)), rawjson.M("cacheScope", rawjson.String("private"))}

func (a *Access) servePerUser(ctx context.Context, req *core.Request) (core.Result, error) {
	account := a.account(req.Caller)
	if err := account.Load(ctx); err != nil {
		return core.Result{}, err
	}
	if req.Method == mcp.Listen || req.Method == mcp.WatchSession || req.Method == mcp.FollowTools {
		return core.Result{}, a.watch(ctx, req, account)
	}
	req, asked, err := a.resume(ctx, req, account)
	if err != nil {
		return core.Result{}, err
	}
	var result core.Result
	if req.Method == mcp.CallTool && req.Name() == mcp.SignInTool {
		result, err = a.signIn(ctx, req, asked)
	} else {
		result, err = a.serve(ctx, req)
	}
	if req.Method == mcp.GetTool && req.Name() == mcp.SignInTool && core.Is(err, core.ToolNotFound) {
		return core.Result{Body: slices.Clone(private), List: a.signInList()}, nil // the rules look it up again when its call goes on
	}
	e := core.AsError(err)
	if e == nil || e.Reason != core.LoginRequired || e.LoginURL == "" {
		return result, err
	}
	switch {
	case req.Method == mcp.Discover:
		return core.Result{Body: slices.Concat(placeholder, private)}, nil
	case req.Method == mcp.ListTools, req.Method == mcp.GetTool && req.Name() == mcp.SignInTool:
		return core.Result{Body: slices.Clone(private), List: a.signInList()}, nil
	case mcp.ListMember(req.Method) != "" && req.Session != nil: // a host asks for every list as it connects
		return core.Result{Body: slices.Clone(private), List: new(core.List)}, nil
	case mcp.CanAsk(req.Method) && req.Capabilities.URL && !req.OneWay && !asked && req.State == "" && !e.MayHaveRun:
		return a.ask(req, e.LoginURL, account.ID()), nil
	}
	return result, err
}

func (a *Access) signInList() *core.List {
	tool := rawjson.Obj(
		rawjson.M("name", rawjson.String(mcp.SignInTool)),
		rawjson.M("description", rawjson.String(fmt.Sprintf("Sign the user in to %q. Its tools are listed after that.", a.Name))),
		rawjson.M("inputSchema", rawjson.Value(`{"type":"object","properties":{}}`)),
		rawjson.M("annotations", rawjson.Value(`{"readOnlyHint":true}`))) // it only gives a link
	items := []core.Item{{Server: a.Name, Name: mcp.SignInTool, JSON: tool, Hash: core.HashItem(a.Name, tool), SignIn: true}}
	return &core.List{Items: items, Revision: core.Revision(items)}
}

// signIn serves the tool of that name, unless the server has one itself. A call that has asked for the
// sign-in was let through as the bridge's tool, and so never runs the server's.
func (a *Access) signIn(ctx context.Context, req *core.Request, asked bool) (core.Result, error) {
	_, err := a.serve(ctx, req.Lookup(mcp.GetTool, rawjson.M("name", rawjson.String(mcp.SignInTool))))
	switch {
	case err == nil && !asked:
		return a.serve(ctx, req)
	case err != nil && !core.Is(err, core.ToolNotFound):
		return core.Result{}, err
	}
	return core.Result{Body: rawjson.Object{rawjson.M("content", rawjson.Value(`[{"type":"text","text":"Signed in. The server's tools are listed now."}]`))}}, nil
}

// ask returns the question with the link. Its state holds the account's ID from before the sign-in.
func (a *Access) ask(req *core.Request, link, before string) core.Result {
	question := rawjson.Obj(rawjson.M("method", rawjson.String(mcp.AskElicit)), rawjson.M("params", rawjson.Obj(
		rawjson.M("mode", rawjson.String("url")),
		rawjson.M("message", rawjson.String(fmt.Sprintf("Sign in to %q to go on.", a.Name))),
		rawjson.M("url", rawjson.String(link)))))
	state := a.Site.Sealer.Seal(seal.Token{
		Kind: seal.State, Principal: req.Caller.Principal, Expires: time.Now().Add(a.Limits().AnswerTimeout),
		Payload: rawjson.Obj(rawjson.M(questionKey, rawjson.String(before)), rawjson.M("for", rawjson.String(subject(req)))),
	})
	return core.Result{Body: rawjson.Object{
		rawjson.M("resultType", rawjson.String(core.InputRequired)),
		rawjson.M("inputRequests", rawjson.Obj(rawjson.M(questionKey, question))),
		rawjson.M("requestState", rawjson.String(state)),
	}}
}

// subject is a hash of what a request calls.
func subject(req *core.Request) string {
	return fmt.Sprintf("%x", sha256.Sum256(rawjson.Strings([]string{req.Server, req.Method, req.Name()})))
}

// resume turns the answer to that question into the first request again, once the sign-in is done.
// Accepting only says that the person will open the link.
func (a *Access) resume(ctx context.Context, req *core.Request, account *login.Account) (_ *core.Request, asked bool, _ error) {
	if req.State == "" {
		return req, false, nil
	}
	payload, _, _ := a.Site.Sealer.Open(seal.State, req.Caller.Principal, req.State) // the layer for questions reports a bad one
	before := rawjson.Value(payload).Get(questionKey)
	switch action := req.Answers.Get(questionKey).Get("action"); {
	case before == nil:
		return req, false, nil
	case !rawjson.Value(payload).Get("for").Is(subject(req)):
		return nil, true, core.Errorf(core.InvalidRequestState, "request_state belongs to another request: send the same server and name with the answers")
	case req.Abandon:
		return nil, true, core.Errorf(core.Cancelled, "the call was given up")
	case action.Is("accept"):
		waiting, cancel := context.WithTimeout(ctx, a.Limits().AnswerTimeout)
		defer cancel()
		awaitChange(waiting, account, before.Text(), signInPoll)
	}
	req = req.Clone()
	req.State, req.Answers = "", nil
	return req, true, nil
}

func awaitChange(ctx context.Context, account *login.Account, id string, poll time.Duration) {
	for account.ID() == id && core.Sleep(ctx, poll) == nil {
		_ = account.Load(ctx) // the store may be back by the next time
	}
}

// watch keeps a subscription open across sign-ins and sign-outs, each of which changes the lists.
func (a *Access) watch(ctx context.Context, req *core.Request, account *login.Account) error {
	filter := mcp.AllLists
	if req.Method == mcp.Listen {
		filter = mcp.FilterOf(req.Params)
	}
	// announced says that the caller has been told all that the next acknowledgement would tell it.
	var acknowledged, announced atomic.Bool
	attempt := req.Clone()
	attempt.Notify = func(n core.Notification) {
		if n.Method == mcp.NoteAcknowledged {
			acknowledged.Store(true)
			if announced.Swap(false) {
				return
			}
		}
		req.Send(n.Method, n.Params)
	}
	for {
		id := account.ID()
		unchanged, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		watcher.Go(func() {
			defer stop()
			awaitChange(unchanged, account, id, watchPoll)
		})
		_, err := a.serve(unchanged, attempt)
		if core.Is(err, core.LoginRequired) {
			attempt.Send(mcp.NoteAcknowledged, filter.Params())
			<-unchanged.Done()
		}
		stop()
		switch watcher.Wait(); {
		case ctx.Err() != nil:
			return core.Ended(ctx)
		case account.ID() == id:
			return err
		case acknowledged.Load():
			announced.Store(true)
			filter.Announce(req.Send)
		}
	}
}
