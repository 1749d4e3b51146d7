package router

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// pageBytes bounds the JSON in one page, so that a page stays within the 4 MiB that
// gRPC clients accept by default. One item always fits.
const pageBytes = 1 << 20

// position is where a list goes on. A caller can forge one, but gains only what it
// could ask for anyway.
type position struct {
	Server string `json:"s"`
	// Cursor is the server's own, and Skip how much of that page has been given.
	Cursor string `json:"c,omitempty"`
	Skip   int    `json:"n,omitempty"`
	// After names the last item given, in case the list has shifted since.
	After string `json:"a,omitempty"`
	// Missing are the servers that the first page went without.
	Missing []string `json:"m,omitempty"`
}

func (p position) cursor() rawjson.Value {
	text, _ := json.Marshal(p) //nolint:errchkjson // strings and numbers
	return rawjson.String(base64.RawURLEncoding.EncodeToString(text))
}

func parsePosition(cursor string) (p position, err error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || cursor != "" && (json.Unmarshal(text, &p) != nil || p.Server == "" || p.Skip < 0) {
		return p, core.Errorf(core.InvalidRequest, "the cursor is not one that this list gave out")
	}
	return p, nil
}

// list serves one page of a list of one server or of all.
func (t *table) list(ctx context.Context, req *core.Request) (core.Result, error) {
	servers, sole, err := t.selected(req)
	if err != nil {
		return core.Result{}, err
	}
	if sole && (req.Method != mcp.ListTools || req.Unpaged) {
		return servers[0].serve(ctx, req) // with the server's own pages
	}
	at, err := parsePosition(req.Params.Get("cursor").Text())
	if err != nil {
		return core.Result{}, err
	}
	ask := req.Clone()
	ask.Params = req.Params.Without("cursor")
	ask.AllowStale = req.AllowStale || at.Server != "" // later pages come from the list that the first did
	page := core.Result{List: new(core.List)}
	var fetched []outcome
	switch {
	case sole:
		result, err := servers[0].serve(ctx, ask)
		if err != nil {
			if ctx.Err() == nil { // or else the caller has given up, which says nothing of the server
				servers[0].missed.Add(1)
			}
			return result, err
		}
		fetched, page.Body, page.Server = []outcome{{Result: result}}, result.Body, result.Server
	case at.Server == "":
		fetched = each(servers, func(s *route) outcome { return s.ask(ctx, ask) })
	}
	if ctx.Err() != nil {
		return core.Result{}, core.Ended(ctx)
	}
	if req.Method == mcp.ListTools && fetched != nil {
		var lists [][]core.Item
		for _, o := range fetched {
			if o.err == nil {
				lists = append(lists, o.List.Items)
			}
		}
		page.List.Revision = core.Revision(lists...)
	}
	addMissing := func(s *route, err error) {
		if !unsupported(err) {
			if req.Method == mcp.ListTools {
				s.missed.Add(1)
			}
			page.List.Missing = append(page.List.Missing, core.Missing{Server: s.Name, Err: core.AsError(err)})
		}
		at.Missing = append(at.Missing, s.Name)
	}
	for i, o := range fetched {
		if o.err != nil {
			addMissing(servers[i], o.err)
		}
	}

	room := pageBytes
	for i, s := range servers {
		if s.Name < at.Server || slices.Contains(at.Missing, s.Name) {
			continue
		}
		if s.Name != at.Server {
			at = position{Server: s.Name, Missing: at.Missing}
		}
		var o outcome
		if fetched != nil {
			o = fetched[i]
		} else if o = s.ask(ctx, withCursor(ask, at.Cursor)); o.err != nil {
			addMissing(s, o.err)
			continue
		}
		if more := fill(page.List, o, &at, &room); more {
			page.Body = page.Body.With("nextCursor", at.cursor())
			break
		}
	}
	if t.merges(req) {
		t.presentPage(ctx, req, &page)
	}
	return page, nil
}

func withCursor(req *core.Request, cursor string) *core.Request {
	if cursor == "" {
		return req
	}
	return req.WithParam("cursor", rawjson.String(cursor))
}

// fill adds one server's items to a page, and reports whether it has more. Then at is
// where those start.
func fill(page *core.List, o outcome, at *position, room *int) (more bool) {
	items := o.List.Items
	start := min(at.Skip, len(items))
	if at.After != "" && (start == 0 || items[start-1].Name != at.After) {
		if moved := slices.IndexFunc(items, func(item core.Item) bool { return item.Name == at.After }); moved >= 0 {
			start = moved + 1
		} else {
			start = max(0, start-1) // it is gone, so the rest has moved up
		}
	}
	end := start
	for ; end < len(items); end++ {
		if *room -= len(items[end].JSON); *room < 0 && len(page.Items)+end > start {
			break
		}
	}
	if len(page.Items) == 0 {
		page.Items = items[start:end:end] // the server's own, until more are added
	} else {
		page.Items = append(page.Items, items[start:end]...)
	}
	if end < len(items) {
		if at.Skip, at.After = end, ""; end > 0 {
			at.After = items[end-1].Name
		}
		return true
	}
	at.Cursor, at.Skip, at.After = o.Body.Get("nextCursor").Text(), 0, ""
	return at.Cursor != ""
}
