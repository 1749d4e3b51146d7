package core

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// List is the items of a list method. Lists are shared, and never modified.
type List struct {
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
