package fair

import (
	"container/list"
	"context"
	"math"
	"sync"
)

// Semaphore is a bound at which principals wait. A free place goes to the waiting principal that holds
// least, and those that hold the same take turns. Its zero value has no places.
type Semaphore struct {
	// NoReserve lets one principal hold every place. It suits places that are soon given back.
	NoReserve bool

	mu     sync.Mutex
	size   int
	shares Shares
	// turns has the queue of each principal that waits, the one that was served longest ago first.
	turns  list.List
	queues map[string]*queue
}

// queue is one principal's waiters. Each is a channel, which is closed to grant it a place.
type queue struct {
	principal string
	waiters   list.List
	turn      *list.Element
}

// Resize sets the number of places. Those that are held stay so.
func (s *Semaphore) Resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
	s.grant()
}

// TryAcquire takes a place if it can at once.
func (s *Semaphore) TryAcquire(principal string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.take(principal) // none who waits could have had it
}

func (s *Semaphore) take(principal string) bool {
	if !s.NoReserve {
		return s.shares.Take(principal, 1, s.size)
	}
	free := s.shares.Used() < s.size
	if free {
		s.shares.Add(principal, 1)
	}
	return free
}

// Acquire waits for a place, and reports whether it got one before ctx ended.
func (s *Semaphore) Acquire(ctx context.Context, principal string) bool {
	s.mu.Lock()
	if s.take(principal) {
		s.mu.Unlock()
		return true
	}
	granted, q := make(chan struct{}), s.queueOf(principal)
	waiter := q.waiters.PushBack(granted)
	s.mu.Unlock()
	select {
	case <-granted:
		return true
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-granted:
		return true
	default:
		s.remove(q, waiter)
		return false
	}
}

func (s *Semaphore) queueOf(principal string) *queue {
	q := s.queues[principal]
	if q == nil {
		if s.queues == nil {
			s.queues = map[string]*queue{}
		}
		q = &queue{principal: principal}
		q.turn, s.queues[principal] = s.turns.PushBack(q), q
	}
	return q
}

func (s *Semaphore) remove(q *queue, waiter *list.Element) {
	q.waiters.Remove(waiter)
	if q.waiters.Len() == 0 {
		s.turns.Remove(q.turn)
		delete(s.queues, q.principal)
	}
}

// MayDisplace is [Shares.MayDisplace].
func (s *Semaphore) MayDisplace(principal, holder string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shares.MayDisplace(principal, holder)
}

// Release gives a place back.
func (s *Semaphore) Release(principal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shares.Add(principal, -1)
	s.grant()
}

// grant stops at the first principal that gets no place, since one that holds more would get none either.
func (s *Semaphore) grant() {
	for q := s.next(); q != nil && s.take(q.principal); q = s.next() {
		waiter := q.waiters.Front()
		close(waiter.Value.(chan struct{}))
		s.turns.MoveToBack(q.turn)
		s.remove(q, waiter)
	}
}

// next returns the queue to serve, or nil. It passes only principals that hold a place, however many wait.
func (s *Semaphore) next() (next *queue) {
	least := math.MaxInt
	for turn := s.turns.Front(); turn != nil && least > 0; turn = turn.Next() {
		q := turn.Value.(*queue)
		if held := s.shares.Held(q.principal); held < least {
			next, least = q, held
		}
	}
	return next
}
