package httpmcp

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

const maxCookies = 50

// cookies are those that a server, or its balancer, set on one connection. That has one origin,
// so their domains and paths, which proxies get wrong, do not count.
type cookies struct {
	mu   sync.Mutex
	list []*http.Cookie
}

// keep stores a response's cookies. After the handshake it only renews them: one that a
// call sets may be that caller's, and other callers share the connection.
func (c *cookies) keep(resp *http.Response, handshake bool) {
	for _, cookie := range resp.Cookies() {
		c.mu.Lock()
		before := len(c.list)
		c.list = slices.DeleteFunc(c.list, func(old *http.Cookie) bool { return old.Name == cookie.Name })
		deleted := cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now())
		if !deleted && (len(c.list) < before || handshake && before < maxCookies) {
			c.list = append(c.list, cookie)
		}
		c.mu.Unlock()
	}
}

// addTo adds the cookies that the config's or the caller's own header does not name.
func (c *cookies) addTo(req *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cookie := range c.list {
		if _, err := req.Cookie(cookie.Name); err != nil {
			req.AddCookie(cookie)
		}
	}
}
