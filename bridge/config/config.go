// Package config describes a bridge: its servers and its settings. It reads that
// description from the bridge's own files and from those that MCP hosts keep.
//
// Everywhere, a zero value means the default.
package config

import "time"

// Config is the whole description of a bridge.
type Config struct {
	// Servers are the MCP servers, by name.
	Servers map[string]Server `json:"mcpServers"`

	// GRPC is the address that mcp-grpc serve listens on for gRPC: HOST:PORT or unix:///PATH. Default 127.0.0.1:50051.
	GRPC string `json:"grpc,omitempty"`
	// HTTP is the address for REST, MCP and the docs: HOST:PORT or unix:///PATH. Default 127.0.0.1:8080.
	HTTP string `json:"http,omitempty"`
	// TLS turns on TLS for both addresses.
	TLS ServerTLS `json:"tls,omitzero"`
	// AllowedOrigins are the web origins, besides the bridge's own, that may call it from a browser.
	AllowedOrigins []string `json:"allowedOrigins,omitempty"`
	// AllowedHosts are the Host names, besides loopback ones, that a loopback listener accepts.
	AllowedHosts []string `json:"allowedHosts,omitempty"`

	// Auth says who may call.
	Auth Auth `json:"auth,omitzero"`
	// Rules say what callers may do. With none, they may do everything.
	Rules []Rule `json:"rules,omitempty"`
	// CallHooks are services that see each tool call, resource read and prompt, in this order.
	CallHooks []CallHook `json:"callHooks,omitempty"`
	// ToolLock is a file from mcp-grpc lock. A tool that is not exactly as the file has it is hidden and refused.
	ToolLock string `json:"toolLock,omitempty"`
	// ToolSearch shows MCP hosts four tools, to find, describe and call the others, in place of the whole list.
	ToolSearch bool `json:"toolSearch,omitempty"`
	// Limits bound what callers and servers may use.
	Limits Limits `json:"limits,omitzero"`
	// Log sets up the bridge's log.
	Log Log `json:"log,omitzero"`
	// Tracing sends traces over OTLP.
	Tracing Tracing `json:"tracing,omitzero"`
	// Cluster lets several replicas act as one bridge.
	Cluster Cluster `json:"cluster,omitzero"`
	// StateDir is where tokens and idempotency keys are stored. Default: mcp-grpc/state in the user's config directory.
	StateDir string `json:"stateDir,omitempty"`
	// Drain sets how the bridge stops.
	Drain Drain `json:"drain,omitzero"`

	// expanded are the secrets that Load took from variables and files.
	expanded []string
	// saved is the file that Load read.
	saved *savedFile
}

// Limits bound what callers and servers may use.
type Limits struct {
	// MaxMessageBytes bounds one message in either direction. Default 64 MiB.
	MaxMessageBytes int `json:"maxMessageBytes,omitempty"`
	// MaxBufferedBytes bounds the large messages that are held at once. Default 256 MiB.
	MaxBufferedBytes int `json:"maxBufferedBytes,omitempty"`
	// MaxCalls bounds the requests in progress on one replica. Default 10,000.
	MaxCalls int `json:"maxCalls,omitempty"`
	// MaxStreams bounds the open watches and subscriptions on one replica. Default 20,000.
	MaxStreams int `json:"maxStreams,omitempty"`
	// MaxSessions bounds the open sessions on one replica. Default 20,000.
	MaxSessions int `json:"maxSessions,omitempty"`
	// CallsPerPrincipal bounds one principal's requests in progress on one replica. Default: no bound but MaxCalls.
	CallsPerPrincipal int `json:"callsPerPrincipal,omitempty"`
	// RequestsPerMinute bounds one principal's rate of requests. Default: no bound.
	RequestsPerMinute int `json:"requestsPerMinute,omitempty"`
	// Burst is how many requests a principal may send at once under RequestsPerMinute. Default: a minute's worth.
	Burst int `json:"burst,omitempty"`
	// AnswerTimeout is how long a question waits for its answer. Default 10 minutes.
	AnswerTimeout time.Duration `json:"answerTimeout,omitempty"`
	// QueueTimeout is how long a call waits for a free connection. Default 10 seconds.
	QueueTimeout time.Duration `json:"queueTimeout,omitempty"`
	// SessionIdleTimeout is how long an unused session lasts. Default 30 minutes.
	SessionIdleTimeout time.Duration `json:"sessionIdleTimeout,omitempty"`
	// IdempotencyTTL is how long the outcome of a call with an Idempotency-Key is kept. Default 1 hour.
	IdempotencyTTL time.Duration `json:"idempotencyTtl,omitempty"`
	// MaxIdempotencyKeys bounds the keys that one replica keeps. Default 100,000.
	MaxIdempotencyKeys int `json:"maxIdempotencyKeys,omitempty"`
	// MaxIdempotencyBytes bounds the outcomes that one replica keeps for them. Default 128 MiB.
	MaxIdempotencyBytes int `json:"maxIdempotencyBytes,omitempty"`
}

// Log sets up the bridge's log.
type Log struct {
	// Level is debug, info, warn or error. Default info.
	Level string `json:"level,omitempty"`
	// Format is text or json. Default text.
	Format string `json:"format,omitempty"`
	// Audit is what is logged of each tool call: calls (who, what, outcome), arguments (those too) or off. Default calls.
	Audit string `json:"audit,omitempty"`
	// ToolErrors adds the text of a tool's own error, which may be private, to its audit line.
	ToolErrors bool `json:"toolErrors,omitempty"`
	// Frames names one server whose JSON-RPC messages are logged at level debug, arguments and results included.
	Frames string `json:"frames,omitempty"`
}

// Tracing sends traces over OTLP.
type Tracing struct {
	// Endpoint is the URL of an OTLP/gRPC collector. Default: OTEL_EXPORTER_OTLP_ENDPOINT, else no traces are sent.
	Endpoint string `json:"endpoint,omitempty"`
}

// Cluster lets several replicas act as one bridge.
type Cluster struct {
	// Keys are the secrets that the replicas share. The first seals tokens; all open them.
	Keys []string `json:"keys,omitempty"`
	// Advertise is the gRPC address at which other replicas reach this one. Default: the gRPC address.
	Advertise string `json:"advertise,omitempty"`
	// TLS says how to trust other replicas, when the bridge serves TLS.
	TLS ClientTLS `json:"tls,omitzero"`
	// Redis is the redis:// or rediss:// URL of a Valkey or Redis server that holds the rate limits and, with Keys, what replicas store.
	Redis string `json:"redis,omitempty"`
	// MaxConnectionAge is when a gRPC client is asked to reconnect, so that new replicas get their share. Default: 5 minutes with Keys, else never.
	MaxConnectionAge time.Duration `json:"maxConnectionAge,omitempty"`
}

// Drain sets how the bridge stops.
type Drain struct {
	// Delay is how long it goes on serving after readiness drops, so that a balancer can notice. Default none.
	Delay time.Duration `json:"delay,omitempty"`
	// Grace is how long calls in progress may then take to finish. Default 25 seconds.
	Grace time.Duration `json:"grace,omitempty"`
}
