package budget

// Notifications that wait for their readers may have half of the budget. They can wait for as long
// as a reader keeps reading slowly, so the other half is kept for requests and replies.
const queueDivisor = 2

// Queue implements [core.QueueBudget]. It never waits, since a sender of notifications cannot.
func (b *Budget) Queue(principal string, n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	alone := b.queued.Used() == 0 // the largest message must be able to pass
	if n > 0 && !alone && !b.queued.Fits(principal, n, b.limit/queueDivisor) {
		return false
	}
	b.queued.Add(principal, n)
	b.used += n
	if n < 0 {
		b.wake()
	}
	return true
}

// Crowded implements [core.QueueBudget]. It holds once a principal has its share of half the room.
func (b *Budget) Crowded(principal string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.queued.Fits(principal, 0, b.limit/queueDivisor/2)
}
