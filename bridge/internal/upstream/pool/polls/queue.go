package polls

import (
	"cmp"
	"slices"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/fair"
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

// room is what all queues take of the memory budget.
type room struct {
	budget core.QueueBudget
	held   fair.Shares
	// queues are those that have events.
	queues map[*queue]bool
}

// resize counts n more bytes for a queue if they fit, and reports whether they did. A negative n gives back.
func (r *room) resize(q *queue, n int) bool {
	if !r.budget.Queue(q.principal, n) {
		return false
	}
	r.held.Add(q.principal, n)
	if q.size += n; q.size > 0 {
		r.queues[q] = true
	} else {
		delete(r.queues, q)
	}
	return true
}

// spareStreams puts a gap in place of a principal's longest queues, whose readers have most likely left,
// while they would hold up its streams. Others may be what crowds the budget, so it keeps as much as one queue may have.
func (r *room) spareStreams(principal string) {
	crowded := func() bool { return r.held.Held(principal) > core.MaxQueuedBytes && r.budget.Crowded(principal) }
	if !crowded() {
		return
	}
	var own []*queue
	for q := range r.queues {
		if q.principal == principal {
			own = append(own, q)
		}
	}
	slices.SortFunc(own, func(a, b *queue) int { return cmp.Compare(b.size, a.size) })
	for ; len(own) > 0 && crowded(); own = own[1:] {
		own[0].clear()
		own[0].items = []rawjson.Value{gap}
	}
}

// queue is the events and gaps that wait for one reader. No gap follows another.
type queue struct {
	room      *room
	principal string
	items     []rawjson.Value
	size      int
}

func (q *queue) clear() {
	q.room.resize(q, -q.size)
	q.items = nil
}

// add appends events, which a gap may lead. If they do not fit, a gap takes their place.
func (q *queue) add(news []rawjson.Value) {
	size := sizeOf(news)
	if q.size > 0 && q.size+size > core.MaxQueuedBytes || !q.room.resize(q, size) {
		news = []rawjson.Value{gap}
	}
	if len(q.items) > 0 && !isEvent(q.items[len(q.items)-1]) && !isEvent(news[0]) {
		news = news[1:]
	}
	q.items = append(q.items, news...)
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
	q.items = q.items[count:]
	if len(q.items) == 0 {
		q.items = nil
	}
	q.room.resize(q, -size)
	return page
}
