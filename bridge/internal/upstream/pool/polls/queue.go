package polls

import (
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const (
	// eventBytes is what an event counts for beside its text.
	eventBytes = 32
	// pageBytes bounds the events of one reply. One event always fits.
	pageBytes = 1 << 20
)

// gap stands in a queue where events may have been lost.
var gap rawjson.Value

func isEvent(v rawjson.Value) bool { return v != nil }

func sizeOf(items []rawjson.Value) (size int) {
	for _, item := range items {
		if isEvent(item) {
			size += eventBytes + len(item)
		}
	}
	return size
}

// queue is the events and gaps that wait for one reader. No gap follows another.
type queue struct {
	budget    core.QueueBudget
	principal string
	items     []rawjson.Value
	size      int
}

func (q *queue) close() {
	q.budget.Queue(q.principal, -q.size)
	q.items, q.size = nil, 0
}

// add appends events, which a gap may lead. If they do not fit, a gap takes their place.
func (q *queue) add(news []rawjson.Value) {
	size := sizeOf(news)
	if q.size > 0 && q.size+size > core.MaxQueuedBytes || !q.budget.Queue(q.principal, size) {
		news, size = []rawjson.Value{gap}, 0
	}
	if len(q.items) > 0 && !isEvent(q.items[len(q.items)-1]) && !isEvent(news[0]) {
		news = news[1:]
	}
	q.items, q.size = append(q.items, news...), q.size+size
}

func (q *queue) hasEvents() bool { return q.size > 0 }

// takeGap reports whether a gap came first, and removes it.
func (q *queue) takeGap() bool {
	if len(q.items) == 0 || isEvent(q.items[0]) {
		return false
	}
	q.items = q.items[1:]
	return true
}

// take removes a page of the events before the next gap. If most is positive, it bounds their number.
func (q *queue) take(most int) []rawjson.Value {
	count, size := 0, 0
	for ; count < len(q.items) && isEvent(q.items[count]) && (most <= 0 || count < most); count++ {
		next := sizeOf(q.items[count : count+1])
		if count > 0 && size+next > pageBytes {
			break
		}
		size += next
	}
	page := slices.Clone(q.items[:count])
	clear(q.items[:count])
	q.items, q.size = q.items[count:], q.size-size
	if len(q.items) == 0 {
		q.items = nil
	}
	q.budget.Queue(q.principal, -size)
	return page
}
