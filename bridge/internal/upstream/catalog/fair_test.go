package catalog

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
)

// distinct returns a request that needs the feed with a number.
func distinct(principal, method string, number int) *core.Request {
	req := request(method, "")
	req.Caller.Principal, req.Capabilities.Key = principal, strconv.Itoa(number)
	return req
}

func TestOnePrincipalCannotFollowEveryFeed(t *testing.T) {
	test(t, `{"listChanged":true}`, func(r *rig) {
		ctx, leave := context.WithCancel(r.t.Context())
		ended := make(chan error, maxFeeds+2)
		follow := func(ctx context.Context, principal string, number int) {
			go func() {
				_, err := r.Handle(ctx, distinct(principal, mcp.FollowTools, number))
				ended <- err
			}()
		}
		for i := range maxFeeds {
			follow(ctx, "greedy", i)
		}
		synctest.Wait()
		r.want("refused", len(ended), maxFeeds/11)
		r.want("the reason", core.AsError(<-ended).Reason, core.ServerBusy)

		follow(ctx, "ordinary", -1)
		_, err := r.Handle(ctx, distinct("ordinary", mcp.ListTools, -2))
		synctest.Wait()
		r.want("another's list and watch", []any{err, len(ended)}, []any{nil, maxFeeds/11 - 1})

		leave()
		synctest.Wait()
		r.want("followed after all have left", r.followed.Used(), 0)
		r.want("kept", r.kept.Used(), len(r.feeds))
	})
}

func TestOnePrincipalsListsDoNotPushOutAnothers(t *testing.T) {
	test(t, `{"listChanged":true}`, func(r *rig) {
		list := func(principal string, number int) {
			if _, err := r.Handle(r.t.Context(), distinct(principal, mcp.ListTools, number)); err != nil {
				t.Fatal(err)
			}
		}
		list("ordinary", -1)
		for i := range maxFeeds + 1 {
			list("greedy", i)
		}
		list("ordinary", -1)
		r.want("reads", r.reads.Load(), maxFeeds+2)
		r.want("feeds", len(r.feeds), maxFeeds)
	})
}
