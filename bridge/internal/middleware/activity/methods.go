package activity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/clip"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	maxListed    = 2000
	maxNameBytes = 256
)

// shown copies, so that what is listed does not keep a long text alive.
func shown(text string) string { return strings.Clone(clip.Text(text, maxNameBytes)) }

// entry is an activity with the way to end it.
type entry struct {
	core.Activity
	end func(ctx context.Context, next core.Handler, why string) error
}

func (t *Table) entries() (all []entry) {
	for _, s := range t.Sessions.List() {
		all = append(all, entry{s, func(_ context.Context, _ core.Handler, why string) error {
			return t.Sessions.End(s.ID, "the session was closed "+why)
		}})
	}
	for _, listed := range t.tasks.Values() {
		if session := listed.cancel.Session; time.Since(*listed.read.Load()) > taskListedFor || session != nil && session.Life.Err() != nil {
			t.tasks.Remove(listed.TaskID)
			continue
		}
		all = append(all, entry{listed.Activity, func(ctx context.Context, next core.Handler, _ string) error {
			_, err := t.aboutTask(ctx, next, listed.cancel)
			return err
		}})
	}
	for _, c := range t.Calls.Calls() {
		if isListed(c) {
			all = append(all, entry{t.describe(c), func(_ context.Context, _ core.Handler, why string) error {
				c.Cancel(core.Errorf(core.Cancelled, "the call was cancelled %s", why))
				return nil
			}})
		}
	}
	return all
}

// owns is false for anonymous callers where the config admits strangers, who would all be one owner.
func (t *Table) owns(c *core.Caller, a core.Activity) bool {
	return a.Principal == c.Principal && (c.Principal != "" || !t.Config().Auth.AllowAnonymous)
}

// administers reports whether c may see and cancel what is another's. A call whose server is not known could be on any.
func (t *Table) administers(c *core.Caller, a core.Activity) bool {
	if a.Server == "" && a.Kind == core.ActivityCall {
		for server := range t.Config().Servers {
			if !t.Administers(c, server) {
				return false
			}
		}
	}
	return t.Administers(c, a.Server)
}

func (t *Table) list(req *core.Request) (core.Result, error) {
	who, cfg := req.Caller, t.Config()
	everyone, kind, server := req.Params.Get("everyone").IsTrue(), req.Params.Get("kind").Text(), req.Params.Get("server").Text()
	administers := func(server string) bool { return t.Administers(who, server) }
	if everyone && !administers("") && !slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Servers)), administers) {
		return core.Result{}, core.Errorf(core.PermissionDenied, "listing what everyone runs needs a rule with admin: true")
	}
	found := slices.DeleteFunc(t.entries(), func(e entry) bool {
		wanted := (kind == "" || e.Kind == kind) && (server == "" || e.Server == server)
		visible := t.owns(who, e.Activity) || everyone && t.administers(who, e.Activity)
		return !wanted || !visible
	})
	slices.SortFunc(found, func(a, b entry) int { return a.Started.Compare(b.Started) })
	items := make([]rawjson.Value, min(len(found), maxListed))
	for i := range items {
		a := found[i].Activity
		if !t.owns(who, a) {
			a.TaskID = ""
		}
		items[i] = rawjson.Obj(
			text("id", a.ID), text("kind", "ACTIVITY_KIND_"+a.Kind), text("principal", cmp.Or(a.Principal, "anonymous")),
			text("server", shown(a.Server)), text("name", shown(a.Name)), text("requestId", a.RequestID), text("taskId", a.TaskID),
			text("startedAt", a.Started.UTC().Format(time.RFC3339Nano)))
	}
	body := rawjson.Object{rawjson.M("activities", rawjson.Array(items...)), rawjson.M("omitted", rawjson.Int(int64(len(found)-len(items))))}
	if everyone {
		body = append(body, text("replica", cfg.Cluster.Advertise))
	}
	return core.Result{Body: body}, nil
}

func text(name, value string) rawjson.Member { return rawjson.M(name, rawjson.String(value)) }

func (t *Table) cancel(ctx context.Context, next core.Handler, req *core.Request) (core.Result, error) {
	who, id := req.Caller, req.Params.Get("id").Text()
	for _, e := range t.entries() {
		if named := e.ID == id || id != "" && e.TaskID == id; !named || !t.owns(who, e.Activity) && !t.administers(who, e.Activity) {
			continue
		}
		why := "by an administrator"
		if t.owns(who, e.Activity) {
			why = "by its owner"
		}
		if err := e.end(ctx, next, why); err != nil {
			return core.Result{}, err
		}
		t.Log.Info("cancelled on request", "kind", strings.ToLower(e.Kind), "by", cmp.Or(who.Principal, "anonymous"),
			"principal", cmp.Or(e.Principal, "anonymous"), "request_id", e.RequestID)
		return core.Result{Body: rawjson.Object{}}, nil
	}
	return core.Result{}, core.Errorf(core.ActivityNotFound, "this replica has no call, session or task %.64q that the caller may cancel", id)
}
