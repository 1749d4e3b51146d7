package core

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// Server is one configured server, as the router knows it.
type Server struct {
	Name    string
	Handler Handler
	// Describe returns the server's item of [mcp.ListServers].
	Describe func() rawjson.Value
	// View, if set, says how a subscription's caller sees the server.
	View func(*Request) View
	ToolNames
}

// ToolNames is what the metrics need to know of a server's tools.
type ToolNames interface {
	// HasListed reports whether the server has listed a tool, to anyone. It never waits.
	HasListed(tool string) bool
	// ReadTools has the server list its tools, unless a fresh list is at hand.
	ReadTools(context.Context)
	// ShowsTools reports whether a caller may know the names of the tools that others call.
	ShowsTools(*Caller) bool
}

// View is how one caller sees a server's lists.
type View struct {
	// Source is equal for callers under the same rules, until a reload changes those or replaces the server.
	Source struct{ Processes, Rules uint64 }
	// Shared says that any caller with the same Source and capabilities gets the same lists. For a
	// session that holds until its [Watch] is moved.
	Shared bool
}

// ServerStats are one server's figures at one moment.
type ServerStats struct {
	// State is idle, starting, ready or failed.
	Name, State string
	// Connections counts all that are open; Leases and Sessions those held by a call or
	// a session; Parked the calls that wait for an answer.
	Connections, Leases, Sessions, Parked int
	// Restarts counts how often the server was started again.
	Restarts int64
	// LogLinesDropped counts those past the rate limit of the server's logger.
	LogLinesDropped int64
}
