package limits

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
)

// maxPrincipals bounds the table of buckets. Past it, whoever has been quiet longest starts afresh.
const maxPrincipals = 65_536

func (l *Limits) checkRate(ctx context.Context, local *localRate, principal string) error {
	var wait time.Duration
	var decided bool
	if l.shared != nil {
		wait, decided = l.shared.wait(ctx, principal, local.perMinute, local.burst)
	}
	if !decided {
		wait = local.wait(principal)
	}
	if wait == 0 {
		return nil
	}
	wait = wait.Truncate(time.Millisecond) + time.Millisecond
	err := core.Errorf(core.RateLimited, "the caller is past its %d requests a minute (limits.requestsPerMinute); try again in %v", local.perMinute, wait)
	err.RetryAfter = wait
	return err
}

// localRate is one replica's own token buckets.
type localRate struct {
	perMinute, burst int

	mu      sync.Mutex
	buckets *simplelru.LRU[string, *rate.Limiter]
}

func newLocalRate(perMinute, burst int) *localRate {
	buckets, _ := simplelru.NewLRU[string, *rate.Limiter](maxPrincipals, nil) // fails only for a size below one
	return &localRate{perMinute: perMinute, burst: cmp.Or(burst, perMinute), buckets: buckets}
}

// wait spends one of principal's tokens and returns 0, or says how long until there is one.
func (r *localRate) wait(principal string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	bucket, ok := r.buckets.Get(principal)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(r.perMinute)/60, r.burst)
		r.buckets.Add(principal, bucket)
	}
	now := time.Now()
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(1, time.Duration((1-bucket.TokensAt(now))*float64(time.Minute)/float64(r.perMinute)))
}
