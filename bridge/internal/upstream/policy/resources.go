package policy

import (
	"context"
	"regexp"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// read also checks what comes back: reading a directory may return its files, and
// a server may answer for an alias under the resource's real URI.
func (g guard) read(ctx context.Context, req *core.Request, method *mcp.Method) (core.Result, error) {
	if g.all(resources) {
		return g.next.Handle(ctx, req)
	}
	uri, answering, isDirectory := req.Name(), req.State != "", req.Method == mcp.ReadDirectory
	missing := core.NotFound(method.About, req.Server, uri)
	if !g.allowsURI(uri) && (!isDirectory || !g.allowsDirectory(uri)) {
		return core.Result{}, missing
	}
	result, err := g.next.Handle(ctx, req)
	if err != nil {
		code := core.RPCCode(err)
		if core.Is(err, core.ResourceNotFound) || code == mcp.CodeResourceNotFound || code == mcp.CodeInvalidParams && !answering {
			err = missing
		}
		return core.Result{}, err
	}
	allowed := func(item rawjson.Value) bool {
		own := item.Get("uri")
		if isDirectory && item.Get("mimeType").Is("inode/directory") {
			return g.allowsDirectory(own.Text())
		}
		return !own.Stated() || own.Is(uri) || g.allowsURI(own.Text())
	}
	returned := result.Body.Get(method.Returns)
	if returned.IsObject() {
		if !allowed(returned) || !g.allowsFiles(returned) {
			return core.Result{}, missing
		}
		return result, nil
	}
	kept, dropped := keep(returned, allowed)
	if dropped && len(kept) == 0 && result.Body.Get("nextCursor") == nil && !req.Params.Get("cursor").Stated() {
		return core.Result{}, missing
	} else if dropped {
		result.Body = result.Body.With(method.Returns, rawjson.Array(kept...))
	}
	return result, nil
}

// allowsFiles reports whether the caller may read every file of a skill. If not, it gets no such skill:
// the extension has the list of files be complete, and a name and a digest tell of a file too.
func (g guard) allowsFiles(skill rawjson.Value) bool {
	for file := range skill.Get("resources").Elements() {
		if !g.allowsURI(file.Get("uri").Text()) {
			return false
		}
	}
	return true
}

func keep(array rawjson.Value, wanted func(rawjson.Value) bool) (kept []rawjson.Value, dropped bool) {
	for element := range array.Elements() {
		if wanted(element) {
			kept = append(kept, element)
		} else {
			dropped = true
		}
	}
	return kept, dropped
}

// narrowListen takes the denied URIs out of a subscription, under any spelling of their member.
func (g guard) narrowListen(req *core.Request) *core.Request {
	const member = "resourceSubscriptions"
	if g.all(resources) {
		return req
	}
	var narrowed rawjson.Object
	for _, m := range req.Params.Get("notifications").Object() {
		if !strings.EqualFold(m.Name, member) {
			narrowed = append(narrowed, m)
		} else if kept, _ := keep(m.Value, func(uri rawjson.Value) bool { return g.allowsURI(uri.Text()) }); m.Name == member && kept != nil {
			narrowed = append(narrowed, rawjson.M(member, rawjson.Array(kept...)))
		}
	}
	return req.WithParam("notifications", narrowed.JSON())
}

// hideUpdates drops notices about denied resources, which a subscription to their parent may bring.
func (g guard) hideUpdates(req *core.Request) *core.Request {
	notify := req.Notify
	if notify == nil || g.all(resources) {
		return req
	}
	req = req.Clone()
	req.Notify = func(n core.Notification) {
		if n.Method != mcp.NoteResourceUpdated || g.allowsURI(n.Params.Get("uri").Text()) {
			notify(n)
		}
	}
	return req
}

// complete writes the ref anew, so that the server reads the one that was checked.
func (g guard) complete(ctx context.Context, req *core.Request) (core.Result, error) {
	ref := req.Params.Get("ref")
	only := func(member string) *core.Request {
		return req.WithParam("ref", rawjson.Obj(rawjson.M("type", ref.Get("type")), rawjson.M(member, ref.Get(member))))
	}
	switch {
	case ref.Get("type").Is("ref/prompt"):
		if err := g.check(ctx, req, prompts, ref.Get("name").Text()); err != nil {
			return core.Result{}, err
		}
		req = only("name")
	case !ref.Get("type").Is("ref/resource"):
		return core.Result{}, core.Errorf(core.InvalidRequest, `ref.type must be "ref/prompt" or "ref/resource"`)
	case !g.all(resources):
		return g.completeURI(ctx, only("uri"), ref.Get("uri").Text())
	}
	return g.next.Handle(ctx, req)
}

// completeURI leaves out the values that would complete the template to a denied URI.
func (g guard) completeURI(ctx context.Context, req *core.Request, template string) (core.Result, error) {
	if !g.allowsURI(template) {
		return core.Result{}, core.NotFound(resources, req.Server, template)
	}
	argument, known := req.Params.Get("argument").Get("name"), req.Params.Get("context").Get("arguments").Object()
	req = req.Clone()
	req.Params = req.Params.
		With("argument", rawjson.Obj(rawjson.M("name", argument), rawjson.M("value", req.Params.Get("argument").Get("value")))).
		Without("context")
	if known != nil {
		req.Params = req.Params.With("context", rawjson.Obj(rawjson.M("arguments", known.JSON())))
	}
	result, err := g.next.Handle(ctx, req)
	if err != nil {
		return result, err
	}
	completion := result.Body.Get("completion").Object()
	kept, _ := keep(completion.Get("values"), func(value rawjson.Value) bool {
		return g.allowsURI(expand(template, known.With(argument.Text(), value)))
	})
	// The total would count the denied values too.
	result.Body = result.Body.With("completion", completion.Without("total").With("values", rawjson.Array(kept...)).JSON())
	return result, nil
}

var expression = regexp.MustCompile(`\{([+#./]?)([^{},*:]+)[*:]?\d*\}`)

// expand fills in the expressions of a URI template that have one variable, if its value is known.
func expand(template string, values rawjson.Object) string {
	return expression.ReplaceAllStringFunc(template, func(text string) string {
		parts := expression.FindStringSubmatch(text)
		if value := values.Get(parts[2]); value.IsString() {
			return strings.TrimPrefix(parts[1], "+") + value.Text()
		}
		return text
	})
}
