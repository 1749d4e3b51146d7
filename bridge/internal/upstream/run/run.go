// Package run is the last step before a server's connections. It starts a call's clock, and detaches the call if its
// caller may leave with a token: at a legacy server's question, at a confirmation, or when the call becomes a task.
package run

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Pool is a server's connections.
type Pool interface {
	core.Handler
	// Info returns what is known of the server, or nil.
	Info() *backend.Info
	// Discover is Info, but connects if need be.
	Discover(context.Context, *core.Request) (*backend.Info, error)
}

// Runner is the [core.Handler] in front of one server's pool.
type Runner struct {
	pool     Pool
	table    *call.Table
	detached *call.Group
	timeout  call.Timeout
	log      *slog.Logger
}

// New returns a Runner whose detached calls go into a group. Timeout bounds a request that has no deadline.
func New(pool Pool, table *call.Table, detached *call.Group, timeout time.Duration, log *slog.Logger) *Runner {
	timedOut := core.Errorf(core.DeadlineExceeded, "the server did not finish within %s; set a deadline, or the server's timeout", timeout)
	return &Runner{pool, table, detached, call.Timeout{Limit: timeout, Err: timedOut}, log}
}

// Handle implements [core.Handler].
func (r *Runner) Handle(ctx context.Context, req *core.Request) (_ core.Result, err error) {
	defer core.Recover(r.log, &err) // for the catalog's goroutines
	switch {
	case mcp.IsLongLived(req.Method):
		return r.pool.Handle(ctx, req)
	case req.ReplicaLocal && req.State == "":
		return r.table.ServeTask(req)
	}
	ctx, stop := r.timed(ctx, req)
	if stop != nil {
		defer stop()
	}
	if req.ReplicaLocal {
		return r.table.Resume(ctx, req)
	}
	if err := r.checkStrayAnswers(ctx, req); err != nil {
		return core.Result{}, err
	}
	if mayLeave(req) {
		// A legacy server asks in mid-call, and a process of the bridge's holds its tasks.
		if info := r.pool.Info(); info == nil || info.Legacy || req.Capabilities.Tasks && info.LogsLackRequestID {
			return r.detached.Run(ctx, req, r.serve)
		}
	}
	result, err := r.pool.Handle(ctx, req)
	switch {
	case !needsTask(req, err):
		return result, err
	case req.Whole:
		return r.runAsTask(ctx, req)
	}
	return r.detached.Run(ctx, req, r.runAsTask)
}

// timed starts a request's clock. The bridge's own lookups have no call, or share one, so they get a
// context of their own, which stop ends.
func (r *Runner) timed(ctx context.Context, req *core.Request) (_ context.Context, stop func()) {
	c := call.From(ctx)
	switch {
	case mcp.IsLongLived(req.Method):
	case c == nil || req.Internal || !mcp.CanAsk(req.Method):
		if _, has := ctx.Deadline(); !has {
			ctx, stop = context.WithTimeoutCause(ctx, r.timeout.Limit, r.timeout.Err)
		}
	case !req.Whole:
		c.StartClock(&r.timeout)
	}
	return ctx, stop
}

// mayLeave reports whether a call's caller may be sent away with a token.
func mayLeave(req *core.Request) bool {
	wants := &req.Capabilities
	return (wants.Tasks || req.Ask == nil && (wants.Askable() || wants.Roots)) && !req.Whole && !req.OneWay && mcp.CanAsk(req.Method)
}

// checkStrayAnswers refuses answers to a parked call's questions that come without its token:
// going on would run the tool a second time. Answers under other keys are the server's to ignore.
func (r *Runner) checkStrayAnswers(ctx context.Context, req *core.Request) error {
	if !slices.ContainsFunc(req.Answers, hasOwnKey) || !mcp.CanAsk(req.Method) {
		return nil
	}
	info, err := r.pool.Discover(ctx, req)
	if err == nil && info.Legacy {
		return errStrayAnswers
	}
	return err
}

var errStrayAnswers = core.Errorf(core.InvalidRequestState, "this server's questions are answered together with the request_state that came with them")

func hasOwnKey(answer rawjson.Member) bool {
	_, err := strconv.Atoi(answer.Name)
	return err == nil
}

// serve makes a call, as a task if the server will have it no other way.
func (r *Runner) serve(ctx context.Context, req *core.Request) (core.Result, error) {
	result, err := r.pool.Handle(ctx, req)
	if needsTask(req, err) {
		return r.runAsTask(ctx, req)
	}
	return result, err
}

// needsTask reports whether the server refused a call only because it must be a task.
func needsTask(req *core.Request, err error) bool {
	return err != nil && req.Method == mcp.CallTool && !req.Capabilities.Tasks && core.Is(err, core.CapabilityRequired) && core.RPCCode(err) != 0 &&
		core.AsError(err).RPC.Data.Get("requiredCapabilities", "extensions", mcp.ExtensionTasks).Stated()
}

// runAsTask makes a call as a task and follows it to its end, for a caller that just wants the result.
func (r *Runner) runAsTask(ctx context.Context, req *core.Request) (core.Result, error) {
	asTask := req.Clone()
	asTask.Capabilities = req.Capabilities.WithTasks()
	asTask.Notify = func(n core.Notification) {
		if n.Method != mcp.NoteTask && req.Notify != nil {
			req.Notify(n)
		}
	}
	created, err := r.pool.Handle(ctx, asTask)
	if err != nil || created.Type() != core.TaskCreated {
		return created, err
	}
	return call.FollowTask(ctx, r.pool, req, created)
}
