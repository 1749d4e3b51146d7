package mcp

import (
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

const longestInterval = 24 * time.Hour

// Interval reads a number of milliseconds that a caller or a server names for events, up to a day.
func Interval(v rawjson.Value, unstated time.Duration) time.Duration {
	ms, isStated := v.Int()
	if !isStated {
		return unstated
	}
	return time.Duration(min(max(ms, 0), longestInterval.Milliseconds())) * time.Millisecond
}
