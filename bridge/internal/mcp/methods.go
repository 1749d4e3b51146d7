// Package mcp is MCP's vocabulary: its revisions, methods, capabilities and error codes.
package mcp

import (
	"slices"
	"strings"
)

// Modern is the revision whose shapes a [Handler] uses.
const Modern = "2026-07-28"

// Revisions are the MCP revisions that the bridge speaks, newest first. They are
// dates, so they compare as strings.
var Revisions = []string{Modern, "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// MCP methods. Any other passes through to the server.
const (
	Discover      = "server/discover"
	ListTools     = "tools/list"
	CallTool      = "tools/call"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	ReadResource  = "resources/read"
	ListPrompts   = "prompts/list"
	GetPrompt     = "prompts/get"
	CompleteArg   = "completion/complete"
	// Listen sends [NoteAcknowledged] first and lasts until its context ends, across
	// restarts of the server.
	Listen     = "subscriptions/listen"
	GetTask    = "tasks/get"
	UpdateTask = "tasks/update"
	CancelTask = "tasks/cancel"
)

// Methods of the extensions for skills and events.
const (
	ListSkills    = "skills/list"
	GetSkill      = "skills/get"
	ReadDirectory = "resources/directory/read"

	ListEvents = "events/list"
	PollEvents = "events/poll"
	// StreamEvents sends [NoteEventsActive] first, and lasts until its context ends or the server ends
	// it. It is never opened again by the bridge: its caller has the cursor.
	StreamEvents      = "events/stream"
	SubscribeEvents   = "events/subscribe"
	UnsubscribeEvents = "events/unsubscribe"
)

// The bridge's own methods. MCP clients cannot send them.
const (
	ownPrefix = "mcpgrpc/"

	// ListServers returns a [List] with one item per server that the caller may see:
	// {name, state, transport, protocolVersion?, serverInfo?, capabilities?, error?,
	// restarts}. State is idle, starting, ready or failed; transport is stdio, http
	// or grpc. It starts nothing and never waits.
	ListServers = ownPrefix + "servers/list"
	// GetTool takes {name} and returns a [List] of that one tool, with the whole list's revision.
	GetTool = ownPrefix + "tools/get"
	// GetEvent takes {name} and returns a [List] of that one event type.
	GetEvent = ownPrefix + "events/get"
	// ToolNames returns a [List] with only the name of each tool, also of those that the config
	// leaves out. A gRPC service's also have {title}, which is the method. Its revision covers just that.
	ToolNames = ownPrefix + "tools/names"
	// FillCall takes a call's {name, arguments}, and is only for a tool with overrides. It returns
	// {arguments} with the fixed values and defaults, or else the result that refuses them.
	// With {restore: true} any field may be set, and only fixed values that are missing are filled in.
	FillCall = ownPrefix + "tools/fill"
	// NormalizeCall takes a call's {name, arguments}, and is only for a gRPC service. It returns
	// {arguments} in their one canonical spelling, or else the result that refuses them.
	NormalizeCall = ownPrefix + "tools/normalize"
	// WatchTools takes {revision?} and sends [NoteToolsDelta] until its context ends.
	// The first is a snapshot, or an empty change if the revision is current.
	WatchTools = ownPrefix + "tools/watch"
	// FollowTools is what the router asks of one server's catalog for a watcher: it
	// sends [NoteToolsChanged] at once, and whenever the list may have changed.
	FollowTools = ownPrefix + "tools/follow"
	// WatchTask takes {taskId}, sends [NoteTask] for the task's state now and for each
	// change, and returns once the task has ended, with the same body as the last one.
	WatchTask = ownPrefix + "tasks/watch"
	// CreateSession takes {concurrent?, renew?, host?} and the request's server (none: all),
	// capabilities, client info and roots. It returns {sessionId, idleTimeoutMs}. The MCP
	// front sets host to [HostOnHTTP], [HostOnStream] or [HostOnStdio].
	CreateSession = ownPrefix + "sessions/create"
	// TouchSession restarts the idle time of the caller's session.
	TouchSession = ownPrefix + "sessions/touch"
	// CloseSession ends the caller's session.
	CloseSession = ownPrefix + "sessions/close"
	// WatchSession sends [NoteAcknowledged], and then what belongs to the caller's
	// session but to no call: list changes, logs, [NoteElicitationComplete] and
	// notifications that the bridge does not know. It keeps the session alive.
	WatchSession = ownPrefix + "sessions/watch"
	// ListActivity takes {everyone?} and returns the contract's ListActivityResponse as JSON.
	ListActivity = ownPrefix + "activity/list"
	// CancelActivity takes {id} and ends that call, session or task.
	CancelActivity = ownPrefix + "activity/cancel"
)

// How an MCP host is connected. A stream's end closes the session; on HTTP nothing need say that the host has left.
const (
	HostOnHTTP   = "http"
	HostOnStream = "stream"
	HostOnStdio  = "stdio"
)

// Notification methods.
const (
	NoteProgress            = "notifications/progress"
	NoteLog                 = "notifications/message"
	NoteCancelled           = "notifications/cancelled"
	NoteAcknowledged        = "notifications/subscriptions/acknowledged"
	NoteToolsChanged        = "notifications/tools/list_changed"
	NotePromptsChanged      = "notifications/prompts/list_changed"
	NoteResourcesChanged    = "notifications/resources/list_changed"
	NoteResourceUpdated     = "notifications/resources/updated"
	NoteTask                = "notifications/tasks"
	NoteElicitationComplete = "notifications/elicitation/complete"
	NoteRootsChanged        = "notifications/roots/list_changed"
	NoteToolsDelta          = ownPrefix + "tools/delta"

	NoteEventsChanged    = "notifications/events/list_changed"
	NoteEventsActive     = "notifications/events/active"
	NoteEvent            = "notifications/events/event"
	NoteEventsHeartbeat  = "notifications/events/heartbeat"
	NoteEventsError      = "notifications/events/error"
	NoteEventsTerminated = "notifications/events/terminated"
	// NoteSkipped says that a message which may have been one of a stream's events could not be read.
	NoteSkipped = ownPrefix + "events/skipped"
)

// Methods of the questions that a server asks.
const (
	AskElicit   = "elicitation/create"
	AskSampling = "sampling/createMessage"
	AskRoots    = "roots/list"
)

// Keys of _meta and of capabilities.
const (
	MetaVersion        = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities   = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo     = "io.modelcontextprotocol/clientInfo"
	MetaLogLevel       = "io.modelcontextprotocol/logLevel"
	MetaServerInfo     = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID = "io.modelcontextprotocol/subscriptionId"
	MetaProgressToken  = "progressToken"
	ExtensionTasks     = "io.modelcontextprotocol/tasks"
	ExtensionApps      = "io.modelcontextprotocol/ui"
	ExtensionSkills    = "io.modelcontextprotocol/skills"
	ExtensionEvents    = "io.modelcontextprotocol/events"
	// CapabilityEvents is where servers and hosts from before the extension declare events, beside "tools".
	CapabilityEvents = "events"

	// MetaURLError is in the _meta of a url question that stands for the legacy
	// error -32042. It holds that error, so that a legacy client gets it back.
	MetaURLError = "mcpgrpc/urlElicitationError"
	// MetaMissing is in the _meta of a merged MCP list that lacks some servers.
	MetaMissing = "mcpgrpc/missingServers"
	// MetaAbandon is [Request.Abandon] for a method that has no RPC: JSON-RPC has no way to say it.
	MetaAbandon = "mcpgrpc/abandon"
	// MetaIdempotencyKey stands for [IdempotencyHeader] where a request has no headers of its own.
	MetaIdempotencyKey = "mcpgrpc/idempotencyKey"
	// MetaAsTask, if true, has the bridge run a tool call as a task.
	MetaAsTask = "mcpgrpc/asTask"
)

// ParamFields is in the params of a call that came through call_tool: the fields to keep, or null.
// No server gets it.
const ParamFields = ownPrefix + "fields"

// ParamNamesOnly has [ListServers] give items with no JSON, if it is true.
const ParamNamesOnly = ownPrefix + "namesOnly"

// IsOwn reports whether method is one of the bridge's own.
func IsOwn(method string) bool { return strings.HasPrefix(method, ownPrefix) }

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// IsLogLevel reports whether level is one of MCP's eight.
func IsLogLevel(level string) bool { return slices.Contains(logLevels, level) }

// WantsLog reports whether a caller that asked for logs from least upward gets one
// of the given level. A level that MCP does not define is passed on.
func WantsLog(least, level string) bool {
	rank := slices.Index(logLevels, level)
	return least != "" && (rank < 0 || rank >= slices.Index(logLevels, least))
}

// SignInTool is the bridge's own tool. It stands in the list of a server that shows a user no tools before they sign in.
const SignInTool = "sign_in"

// FieldsArgument is the argument of a gRPC method's tool that names the fields to keep.
const FieldsArgument = "_fields"
