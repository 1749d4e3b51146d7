package core

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// List is the items of a list method. Lists are shared, and never modified.
type List struct {
	// Items may be shared with other lists, so copy them before a change.
	Items []Item
	// Missing are the servers that a list of all servers lacks.
	Missing []Missing
	// Revision, for tools, is the [Revision] of the whole list that Items is a page
	// of. It is "" where that is not known: on later pages of a list of all servers.
	Revision string
}

// Item is one tool, prompt, resource, template or server.
type Item struct {
	Server string
	// Name is the item's name, or its URI or URI template. It is "" if the item is
	// malformed. It never has a merged front's prefix, though JSON may.
	Name string
	JSON rawjson.Value
	// Hash covers Server and the meaning of JSON. It is set for tools.
	Hash [2]uint64
	// SignIn marks the bridge's own [mcp.SignInTool], as opposed to a server's tool of that name.
	SignIn bool
}

// Missing names a server that a list lacks, and why.
type Missing struct {
	Server string
	Err    *Error
}

// Change is how a watched list of tools differs from what the watcher last got.
type Change struct {
	// Snapshot says that Added is the start of the whole list: forget what came before.
	Snapshot bool
	// Added and Changed are whole tools; of Removed, Server and Name count.
	Added, Changed, Removed []Item
	// More says that the change goes on in the next notification.
	More bool
	// Revision is that of the list after the change. It is "" while More is set.
	Revision string
	Missing  []Missing
}

// HashItem returns the value for [Item.Hash].
func HashItem(server string, item rawjson.Value) [2]uint64 {
	sum := sha256.Sum256(append(rawjson.Canonical(item), server...))
	return [2]uint64{binary.BigEndian.Uint64(sum[:]), binary.BigEndian.Uint64(sum[8:])}
}

// Revision returns a hash of the content of the lists together. It does not depend
// on order, so it is the same on every replica and after a restart.
func Revision(lists ...[]Item) string {
	var sum [2]uint64
	for _, items := range lists {
		for i := range items {
			sum[0] += items[i].Hash[0]
			sum[1] += items[i].Hash[1]
		}
	}
	return fmt.Sprintf("%016x%016x", sum[0], sum[1])
}

// MaxPages bounds the pages of one list.
const MaxPages = 10_000

// Pages yields each page of a list, or ends with an error. A cursor that comes round again
// ends the list, since it would only repeat it.
func Pages(ctx context.Context, h Handler, req *Request) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		seen := map[string]bool{}
		for ask := req; len(seen) < MaxPages; {
			page, err := h.Handle(ctx, ask)
			cursor := page.Body.Get("nextCursor")
			if !yield(page, err) || err != nil || cursor.Text() == "" || seen[cursor.Text()] {
				return
			}
			seen[cursor.Text()], ask = true, req.WithParam("cursor", cursor)
		}
		yield(Result{}, Errorf(ReplyTooLarge, "the list goes on past %d pages", MaxPages))
	}
}

// Items returns the items of a list's first maxPages pages. With an error, it returns those read so far.
func Items(ctx context.Context, h Handler, req *Request, maxPages int) (items []Item, err error) {
	pages := 0
	for page, err := range Pages(ctx, h, req) {
		if page.List != nil {
			items = append(items, page.List.Items...)
		}
		if pages++; pages == maxPages && page.Body.Get("nextCursor") != nil {
			err = Errorf(ReplyTooLarge, "the list goes on past %d pages", maxPages)
		}
		if err != nil {
			return items, err
		}
	}
	return items, nil
}

// Names returns the names of items.
func Names(items []Item) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return names
}
