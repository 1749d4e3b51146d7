package mcpconn

import (
	"strconv"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/jsonrpc"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxLogged bounds how much of a log message that no caller wants goes to the bridge's log.
const maxLogged = 2048

// Receive routes one message from the server. The lock is held while callers are
// notified, so that none is notified after its request has returned.
func (c *conn) Receive(m *jsonrpc.Message, related rawjson.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case m.IsRequest():
		c.receiveRequest(m, c.exchange(related))
	case !m.IsResponse():
		c.receiveNotification(m, c.exchange(related))
	case m.ID == nil:
		c.log.Warn("the server reported an error for no request", "error", string(m.Error[:min(len(m.Error), maxLogged)]))
	default:
		if x := c.exchange(m.ID); x != nil {
			if x.makesTask {
				c.adoptTask(x, m.Result.Get("task").Object())
			}
			x.settle(reply{result: m.Result, failure: m.Error})
			delete(c.exchanges, x.id) // what comes after the response is not the call's
		} else {
			c.noteEnded(m.ID)
			c.dropTask(m.Result.Get("task").Get("taskId"))
		}
	}
}

func (c *conn) Unreadable(id rawjson.Value, err *core.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if x := c.exchange(id); x != nil {
		x.settle(reply{err: err})
	}
}

// exchange finds an exchange by an id or progress token, which some servers send
// back as a string.
func (c *conn) exchange(id rawjson.Value) *exchange {
	n, ok := id.Int()
	if !ok && id.IsString() {
		n, _ = strconv.ParseInt(id.Text(), 10, 64)
	}
	return c.exchanges[n]
}

func (c *conn) receiveNotification(m *jsonrpc.Message, related *exchange) {
	params := m.Params
	if meta := params.Get("_meta"); meta.Get(mcp.MetaSubscriptionID) != nil {
		if related = c.exchange(meta.Get(mcp.MetaSubscriptionID)); related == nil {
			return
		}
		params = params.With("_meta", meta.Object().Without(mcp.MetaSubscriptionID).OrNil())
	}
	if related != nil && related.req == nil {
		related = nil
	}
	switch {
	case m.Method == mcp.NoteProgress:
		c.receiveProgress(params)
	case m.Method == mcp.NoteCancelled:
		c.receiveCancel(params.Get("requestId"))
	case m.Method == mcp.NoteLog:
		c.receiveLog(params, related)
	case m.Method == mcp.NoteSkipped:
		c.receiveSkipped(related)
	case m.Method == noteLegacyTask:
		c.receiveTaskStatus(params)
	case related != nil && related.req.Method == mcp.Listen:
		related.req.Send(m.Method, params)
	case m.Method == mcp.NoteAcknowledged, mcp.IsOwn(m.Method):
	case isChange(m.Method):
		c.broadcast(m.Method, params)
	case related == nil && strings.HasPrefix(m.Method, "notifications/events/"): // whoever got it might not be its subscriber
	case related != nil:
		related.req.Send(m.Method, params)
	case c.broadcast(m.Method, params):
	default:
		if req := c.reader(func(req *core.Request) bool { return mcp.CanAsk(req.Method) }); req != nil {
			req.Send(m.Method, params)
		}
	}
}

// receiveSkipped tells each stream of events that the skipped message may have belonged to.
func (c *conn) receiveSkipped(related *exchange) {
	for _, x := range c.exchanges {
		if x.req != nil && x.req.Method == mcp.StreamEvents && (related == nil || related == x) {
			x.req.Send(mcp.NoteSkipped, nil)
		}
	}
}

func (c *conn) receiveProgress(params rawjson.Object) {
	token := params.Get(mcp.MetaProgressToken)
	x := c.exchange(token)
	if n, ok := token.Int(); ok && x == nil { // a legacy task goes on under the token of the request that made it
		for _, other := range c.exchanges {
			if other.task != nil && other.task.token == n {
				x = other
			}
		}
	}
	if x != nil && x.req != nil && x.req.Progress {
		x.req.Send(mcp.NoteProgress, params.Without(mcp.MetaProgressToken))
	}
}

// receiveCancel reads a legacy server's notice as withdrawing its question, and a
// modern server's as ending a subscription.
func (c *conn) receiveCancel(id rawjson.Value) {
	if q := c.questions[string(id)]; q != nil {
		delete(c.questions, string(id))
		c.noteWithdrawn(q.owner.req)
		q.cancel(errWithdrawn)
	} else if x := c.exchange(id); x != nil && x.req != nil && mcp.Of(x.req.Method).Is(mcp.Subscription) {
		x.settle(reply{result: rawjson.Object{}})
	}
}

// reader returns the call that a notification goes to if it names none and that call fits, or nil.
func (c *conn) reader(fits func(*core.Request) bool) *core.Request {
	if c.opts.Session != nil || c.opts.Use == backend.Leased { // its calls have one reader
		if x := c.oldest(fits); x != nil {
			return x.req
		}
	} else if req := c.soleCall(); req != nil && fits(req) {
		return req
	}
	return nil
}

// receiveLog finds a log's reader.
func (c *conn) receiveLog(params rawjson.Object, x *exchange) {
	var req *core.Request
	if x != nil {
		req = x.req
	} else if !c.transport.Streams() || c.opts.Session == nil {
		req = c.reader(func(req *core.Request) bool { return req.LogLevel != "" })
	}
	level := params.Get("level").Text()
	switch {
	case req != nil && req.LogLevel != "":
		if mcp.WantsLog(req.LogLevel, level) {
			req.Send(mcp.NoteLog, params)
		}
	case c.broadcast(mcp.NoteLog, params):
	default:
		data := params.Get("data")
		c.log.Info("server log", "severity", level, "data", string(data[:min(len(data), maxLogged)]))
	}
}

// oldest returns the earliest call in progress that fits, or nil.
func (c *conn) oldest(fits func(*core.Request) bool) (found *exchange) {
	for _, x := range c.exchanges {
		if x.req != nil && !mcp.IsLongLived(x.req.Method) && fits(x.req) && (found == nil || x.id < found.id) {
			found = x
		}
	}
	return found
}
