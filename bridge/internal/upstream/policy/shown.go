package policy

import (
	"maps"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// maxShownBytes bounds the filtered tool lists that are kept.
	maxShownBytes = 64 << 20
	// itemBytes is about what an item takes besides its text.
	itemBytes = 128
)

// shownKey is equal for callers who are shown the same part of one list. A revision covers the server's name.
type shownKey struct {
	revision, withheld string
	rules              uint64
}

// shownOf returns the items of a list that the caller may use, and their revision if the list has one.
// Tools are filtered once for each revision, so the caller must not change them.
func (g guard) shownOf(k kind, list *core.List) (_ []core.Item, revision string) {
	filter := func() (shown core.List, bytes int) {
		for _, item := range list.Items {
			if g.shows(k, item) {
				shown.Items = append(shown.Items, item)
			}
			bytes += itemBytes + len(item.JSON) // one item may keep the text of all
		}
		if shown.Items = slices.Clip(shown.Items); list.Revision != "" {
			shown.Revision = core.Revision(shown.Items)
		}
		return shown, bytes
	}
	if k != tools || list.Revision == "" {
		shown, _ := filter()
		return shown.Items, shown.Revision
	}
	withheld := rawjson.Strings(slices.Sorted(maps.Keys(g.withheld)))
	shown := g.policy.shown.Get(shownKey{list.Revision, string(withheld), g.digest()}, filter)
	return shown.Items, shown.Revision
}
