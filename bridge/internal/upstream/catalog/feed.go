package catalog

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

const (
	// maxFeeds bounds the sets of credentials and capabilities, and the sessions, for which
	// one server's lists are kept.
	maxFeeds = 4096
	// ackTimeout is how long a first fetch waits for the subscription to be in place.
	ackTimeout = time.Second
	// A burst of notices costs one fetch: it is over after debounce with no notice, or after maxDebounce.
	debounce    = 50 * time.Millisecond
	maxDebounce = time.Second
)

var (
	errStopped   = core.Errorf(core.ServerUnavailable, "the server has been stopped")
	errFeedsBusy = core.Errorf(core.ServerBusy,
		"all %d tool lists of the server, one for each set of credentials and capabilities, are watched or left for other callers", maxFeeds)
)

// listChanged is the three states of a server's tools.listChanged.
type listChanged int

const (
	listChangedUnstated listChanged = iota // it may send notices, so they are honoured, and a watched list is polled
	listChangedTrue                        // it sends a notice of every change
	listChangedFalse                       // it sends none: the list holds until a reconnect or the end of its lifetime
)

type feedKey struct {
	session                *core.Session
	audience, capabilities string
	tasks                  bool
}

// feed is the one subscription to a server that keeps the lists of one key fresh. It
// ends with its connection unless somebody follows it. The catalog's lock guards it.
type feed struct {
	key  feedKey
	ask  *core.Request
	life context.Context
	stop context.CancelFunc

	// ready is closed when the first try to subscribe has succeeded or failed with err.
	ready       chan struct{}
	markReady   func()
	connected   bool
	err         error
	listChanged listChanged

	// generation counts the reasons to think that the list has changed.
	generation uint64
	// fetches has one entry for each principal while the list is private, or may be.
	fetches  map[string]*fetch
	private  bool
	ttl      time.Duration
	lastUsed time.Time

	followers map[*core.Request]struct{}
	// follower is the principal in whose share it counts while it has followers.
	follower string
	noticed  chan struct{}
}

// feed returns the feed for a request, and starts it if it is new.
func (c *Catalog) feed(req *core.Request) (*feed, error) {
	session, audience, later := c.Pool.Audience(req)
	key := feedKey{session, audience, req.Capabilities.Key, req.Capabilities.Tasks}
	// A follower must hear of its own process's changes too, so it has its own feed from the start.
	if own := (feedKey{nil, later, key.capabilities, key.tasks}); later != "" && (req.Method == mcp.FollowTools || c.feeds[own] != nil) {
		key = own
	}
	if key.session != req.Session {
		req = req.Clone()
		req.Session = key.session
	}
	f := c.feeds[key]
	if f == nil {
		if c.life.Err() != nil {
			return nil, errStopped
		}
		if len(c.feeds) >= maxFeeds && !c.evict() {
			return nil, errFeedsBusy
		}
		f = &feed{
			key: key, ask: listRequest(req), ready: make(chan struct{}), private: true, ttl: -1,
			fetches: map[string]*fetch{}, followers: map[*core.Request]struct{}{}, noticed: make(chan struct{}, 1),
		}
		f.life, f.stop = context.WithCancel(c.life)
		f.markReady = sync.OnceFunc(func() { close(f.ready) })
		c.feeds[key] = f
		c.kept.Add(f.ask.Caller.Principal, 1)
		c.workers.Go(func() { c.run(f) })
	}
	f.lastUsed = time.Now()
	return f, nil
}

// evict drops the least recently used feed that nobody follows: if it can, one of a principal who has many.
func (c *Catalog) evict() bool {
	var oldest *feed
	var oldestIsHeavy bool
	for _, f := range c.feeds {
		if len(f.followers) > 0 {
			continue
		}
		heavy := c.kept.Heavy(f.ask.Caller.Principal)
		if oldest == nil || heavy && !oldestIsHeavy || heavy == oldestIsHeavy && f.lastUsed.Before(oldest.lastUsed) {
			oldest, oldestIsHeavy = f, heavy
		}
	}
	if oldest != nil {
		c.drop(oldest)
	}
	return oldest != nil
}

func (c *Catalog) drop(f *feed) {
	if c.feeds[f.key] == f {
		delete(c.feeds, f.key)
		c.kept.Add(f.ask.Caller.Principal, -1)
	}
	f.stop()
}

// run keeps a feed subscribed.
func (c *Catalog) run(f *feed) {
	if session := f.key.session; session != nil { // a connection that sessions share outlives them
		defer context.AfterFunc(session.Life, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(f.followers) == 0 { // or else the last to leave drops it
				c.drop(f)
			}
		})()
	}
	var backoff core.Retries
	for {
		err := c.subscribe(f)
		c.mu.Lock()
		if f.connected {
			backoff.Reset()
		}
		f.connected, f.listChanged = false, listChangedUnstated
		if f.life.Err() == nil {
			f.err = err
		}
		f.changed()
		f.markReady()
		if len(f.followers) == 0 {
			c.drop(f)
		}
		c.mu.Unlock()
		if backoff.Wait(f.life) != nil {
			return
		}
	}
}

// subscribe listens for notices until the connection ends. Its error is why it could not connect.
func (c *Catalog) subscribe(f *feed) error {
	discovery, err := c.next.Handle(f.life, f.ask.Lookup(mcp.Discover))
	if err != nil {
		return err
	}
	stated := discovery.Body.Get("capabilities").Get("tools", "listChanged")
	listen := f.ask.Lookup(mcp.Listen, mcp.Filter{Tools: true}.Params()...)
	listen.Passive = true
	listen.Notify = func(n core.Notification) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if n.Method == mcp.NoteAcknowledged {
			f.connected = true
			if stated.IsTrue() && mcp.FilterOf(n.Params).Tools {
				f.listChanged = listChangedTrue
			}
			f.markReady()
		}
		f.changed()
	}
	c.mu.Lock()
	if f.err = nil; stated.IsBool() && !stated.IsTrue() {
		f.listChanged = listChangedFalse
	}
	c.mu.Unlock()
	defer time.AfterFunc(ackTimeout, f.markReady).Stop()
	if _, err := c.next.Handle(f.life, listen); core.RPCCode(err) != 0 {
		// The server refuses subscriptions, so its lists go by their lifetime.
		f.markReady()
		_ = core.Sleep(f.life, c.staticLifetime()) // run notices if the feed has ended
	}
	return nil
}

// changed notes a reason to read the list again.
func (f *feed) changed() {
	f.generation++
	select {
	case f.noticed <- struct{}{}:
	default:
	}
}

func (f *feed) notifyFollowers() {
	for follower := range f.followers {
		follower.Send(mcp.NoteToolsChanged, nil)
	}
}

// follow serves [mcp.FollowTools].
func (c *Catalog) follow(ctx context.Context, req *core.Request) error {
	c.mu.Lock()
	f, err := c.feed(req)
	if err == nil && len(f.followers) == 0 {
		if f.follower = req.Caller.Principal; !c.followed.Take(f.follower, 1, maxFeeds) {
			err = errFeedsBusy
		}
	}
	if err != nil {
		c.mu.Unlock()
		return err
	}
	if f.followers[req] = struct{}{}; len(f.followers) == 1 && c.life.Err() == nil {
		if f.listChanged != listChangedTrue {
			f.generation++ // nobody has been polling
		}
		c.workers.Go(func() { c.poll(f) })
		c.workers.Go(func() { c.keepRunning(f) })
	}
	req.Send(mcp.NoteToolsChanged, nil)
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if delete(f.followers, req); len(f.followers) == 0 {
			c.followed.Add(f.follower, -1)
			c.drop(f)
		}
	}()
	select {
	case <-ctx.Done():
		return core.Ended(ctx)
	case <-f.life.Done():
		return errStopped
	}
}

// keepRunning keeps a followed feed's server from being stopped as idle, by subscribing to nothing.
func (c *Catalog) keepRunning(f *feed) {
	for {
		_, _ = c.next.Handle(f.life, f.ask.Sibling(mcp.Listen)) // the feed's own subscription reports failures
		if core.Sleep(f.life, time.Second) != nil {
			return
		}
	}
}

// poll decides when a feed's followers look at the list again.
func (c *Catalog) poll(f *feed) {
	for last := time.Now(); f.life.Err() == nil; {
		c.mu.Lock()
		// What the server promises, and the list's lifetime, can change during the wait.
		wait := time.Second
		if interval := c.pollInterval(f); interval > 0 {
			wait = min(wait, interval-time.Since(last))
		}
		if wait <= 0 {
			f.changed()
			wait = time.Second
		}
		c.mu.Unlock()
		select {
		case <-f.life.Done():
		case <-time.After(wait):
		case <-f.noticed:
			f.awaitDebounce()
			c.mu.Lock()
			f.notifyFollowers()
			c.mu.Unlock()
			last = time.Now()
		}
	}
}

// pollInterval returns how often a watched list is read with no notice, or 0 for never.
func (c *Catalog) pollInterval(f *feed) time.Duration {
	interval := c.Server.PollInterval
	switch {
	case f.listChanged == listChangedTrue:
		return 0
	case f.listChanged == listChangedFalse && f.ttl > 0:
		interval = max(f.ttl, 100*time.Millisecond)
	case f.listChanged == listChangedFalse && f.ttl < 0:
		interval = c.staticLifetime()
	}
	return interval + rand.N(interval/10+1) // replicas must not poll in step
}

func (f *feed) awaitDebounce() {
	limit := time.After(maxDebounce)
	for {
		select {
		case <-f.noticed:
		case <-time.After(debounce):
			return
		case <-limit:
			return
		}
	}
}
