package upstream

import (
	"context"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/grpcmcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/httpmcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/mcpconn"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend/stdio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/catalog"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/park"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/questions"
)

// server is one configured server's chain: catalog → questions → park → pool.
type server struct {
	name    string
	config  config.Server
	catalog *catalog.Catalog
	parked  *park.Calls
	pool    *pool.Pool
	// active counts its requests in progress, but for streams.
	active atomic.Int64
	// gone is closed once its processes are.
	gone chan struct{}
}

func (set *Servers) newServer(name string, cfg config.Server, limits config.Limits) *server {
	log := set.log.With("server", name)
	roots := answer.Roots{Configured: rootsOf(cfg.Roots), AllowCallers: cfg.AllowCallerRoots != nil && *cfg.AllowCallerRoots}
	s := &server{name: name, config: cfg, gone: make(chan struct{})}
	s.pool = pool.New(pool.Options{
		Name: name, Server: cfg, Limits: limits, Roots: roots, Log: log,
		Dialer: dialerFor(name, cfg, limits.MaxMessageBytes, log), After: set.awaited(name, cfg),
	})
	s.parked = park.New(s.pool, cfg.Timeout, limits)
	s.catalog = catalog.New(catalog.Options{
		Name: name, Server: cfg, Log: log,
		Next: &questions.Handler{Next: set.parkFor(s), Sealer: set.sealer, Lifetime: limits.AnswerTimeout, Roots: roots},
		Credentials: func(c *core.Caller) string {
			_, key := s.pool.Credentials(c)
			return key
		},
	})
	return s
}

func (s *server) Handle(ctx context.Context, req *core.Request) (core.Result, error) {
	if !core.IsLongLived(req.Method) {
		s.active.Add(1)
		defer s.active.Add(-1)
	}
	return s.catalog.Handle(ctx, req)
}

// parkFor returns s's parked calls, or those of the replaced server which still holds a request's call or task.
func (set *Servers) parkFor(s *server) core.HandlerFunc {
	return func(ctx context.Context, req *core.Request) (core.Result, error) {
		if req.Held {
			if old := set.predecessor(s, func(old *server) bool { return old.parked.Holds(req) || old.pool.Holds(req) }); old != nil {
				return old.parked.Handle(ctx, req)
			}
		}
		return s.parked.Handle(ctx, req)
	}
}

func (s *server) close() {
	defer close(s.gone)
	s.catalog.Close()
	s.parked.Close()
	s.pool.Close()
}

// describe returns the server's item of [core.ListServers].
func (s *server) describe() rawjson.Value {
	status := s.pool.Status()
	item := rawjson.Object{
		rawjson.M("name", rawjson.String(s.name)),
		rawjson.M("state", rawjson.String(status.State)),
		rawjson.M("transport", rawjson.String(transportOf(s.config))),
		rawjson.M("restarts", rawjson.Int(status.Restarts)),
	}
	if info := status.Info; info != nil {
		item = append(item,
			rawjson.M("protocolVersion", rawjson.String(info.Revision)),
			rawjson.M("serverInfo", info.Discovery.Get("_meta").Get(core.MetaServerInfo)),
			rawjson.M("capabilities", info.Discovery.Get("capabilities")))
	}
	if status.Error != "" {
		item = append(item, rawjson.M("error", rawjson.String(status.Error)))
	}
	return item.JSON()
}

func transportOf(cfg config.Server) string {
	switch {
	case cfg.URL == "":
		return "stdio"
	case strings.HasPrefix(strings.ToLower(cfg.URL), "grpc"):
		return "grpc"
	}
	return "http"
}

func dialerFor(name string, cfg config.Server, maxMessageBytes int, log *slog.Logger) backend.Dialer {
	if cfg.Problem != "" {
		return failedDialer(cfg.Problem)
	}
	switch transportOf(cfg) {
	case "grpc":
		dialer, err := grpcmcp.NewDialer(name, cfg, maxMessageBytes, log)
		if err != nil {
			return failedDialer(err.Error())
		}
		return dialer
	case "http":
		opener, err := httpmcp.NewOpener(name, cfg, maxMessageBytes, log)
		if err != nil {
			return failedDialer(err.Error())
		}
		return mcpconn.NewDialer(opener, cfg.Protocol, log)
	}
	return mcpconn.NewDialer(stdio.NewOpener(cfg, maxMessageBytes, log), cfg.Protocol, log)
}

// failedDialer is the dialer of a server whose config cannot be used, and says why.
type failedDialer string

func (b failedDialer) Dial(context.Context, backend.Options) (backend.Conn, error) {
	return nil, core.Errorf(core.ServerUnavailable, "%s", string(b))
}

// rootsOf turns the config's directories and URIs into MCP Root objects.
func rootsOf(roots []string) rawjson.Value {
	if roots == nil {
		return nil
	}
	objects := make([]rawjson.Value, len(roots))
	for i, root := range roots {
		if !strings.Contains(root, "://") {
			if absolute, err := filepath.Abs(root); err == nil {
				root = absolute
			}
			root = (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(root), "/")}).String()
		}
		objects[i] = rawjson.Obj(rawjson.M("uri", rawjson.String(root)))
	}
	return rawjson.Array(objects...)
}
