package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxWebhookLifetime bounds how long deliveries go on for a caller who has lost access. They do
// not pass the bridge, so only a refresh meets the rules.
const maxWebhookLifetime = 24 * time.Hour

// Webhooks returns next with each caller's webhook subscriptions kept from other callers.
func (a *Access) Webhooks(next core.Handler) core.Handler {
	return core.HandlerFunc(func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Internal { // a lookup of a layer before this one
			return next.Handle(ctx, req)
		}
		delivery := req.Params.Get("delivery").Object()
		url, c := delivery.Get("url").Text(), req.Caller
		if url == "" {
			return core.Result{}, core.Violated(core.InvalidRequest, req.Method+" was refused",
				[]core.Violation{{Field: "delivery.url", Description: "is required, and must be a string"}})
		}
		if !a.Server.OAuth.IsPerUser() && !a.bringsToken(c) {
			// A server might read any other spelling of the member in its place.
			delivery = slices.DeleteFunc(slices.Clone(delivery), func(m rawjson.Member) bool { return strings.EqualFold(m.Name, "url") })
			req = req.WithParam("delivery", delivery.With("url", rawjson.String(callersOwn(url, c.Principal))).JSON())
		}
		ttl, most := req.Params.Get("ttlMs"), maxWebhookLifetime.Milliseconds()
		if ms, _ := ttl.Double(); req.Method == mcp.SubscribeEvents && c.Principal != "" && ttl != nil && (!ttl.IsNumber() || ms > float64(most)) {
			req = req.WithParam("ttlMs", rawjson.Int(most))
		}
		return next.Handle(ctx, req)
	})
}

// callersOwn returns a callback URL that no other caller can name. A server tells subscriptions apart by
// principal and URL, and to it all the bridge's callers are one principal. A fragment is never sent to the receiver.
func callersOwn(url, principal string) string {
	separator := "#"
	if strings.Contains(url, "#") {
		separator = "&"
	} else if principal == "" {
		return url
	}
	sum := sha256.Sum256([]byte(principal))
	return fmt.Sprintf("%s%smcp-grpc-caller=%x", url, separator, sum[:16])
}
