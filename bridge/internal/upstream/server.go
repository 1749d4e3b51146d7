package upstream

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/backend"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/call"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/answer"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/access"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/catalog"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/overrides"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/pool"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/questions"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/results"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/run"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/secrets"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/upstream/structured"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/ratelog"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// logLinesPerSecond bounds each kind of line that a server can cause in the log.
const logLinesPerSecond = 200

// server is one entry of the config.
type server struct {
	*processes
	config config.Server
	// chain is built again on each reload. Behind it is the catalog.
	chain     core.Handler
	runner    *run.Runner
	catalog   *catalog.Catalog
	secrets   secrets.Secrets
	overrides *overrides.Overrides
	results   *results.Results
}

// processes is the part of a server that runs on through a reload, if no key that it was started with has changed.
type processes struct {
	name string
	// id tells it from the ones that a reload puts in its place.
	id       uint64
	roots    answer.Roots
	log      *slog.Logger
	access   *access.Access
	detached *call.Group
	pool     *pool.Pool
	// lists is the catalog of the entry in force.
	lists atomic.Pointer[catalog.Catalog]
	// listing counts the lists and lookups in progress, which may have no call of their own.
	listing atomic.Int64
	// gone is closed once its processes are.
	gone chan struct{}

	logLinesDropped atomic.Int64
}

// start starts a server, unless it is lazy.
func (set *Servers) start(name string, cfg config.Server) *processes {
	p := &processes{name: name, id: rand.Uint64(), gone: make(chan struct{})}
	p.roots = answer.Roots{Configured: rootsOf(cfg.Roots), AllowCallers: cfg.AllowCallerRoots != nil && *cfg.AllowCallerRoots}
	p.log = ratelog.New(set.log.With("server", name), logLinesPerSecond, time.Second, &p.logLinesDropped)
	findTool := func(ctx context.Context, req *core.Request, fresh bool) backend.Tool {
		return p.lists.Load().FindTool(ctx, req, fresh)
	}
	p.access = access.New(access.Options{Name: name, Server: cfg, Stores: set.program.Tokens, Site: set.program.Site, Limits: set.limits, Log: p.log})
	p.pool = pool.New(cfg, pool.Options{
		Name: name, Limits: set.limits, States: set.states, Polls: set.polls, Roots: p.roots, Log: p.log,
		Tokens: p.access.Tokens, Remedy: p.access.Remedy(),
		Dialer: set.dialerFor(name, cfg, findTool, p.log), After: set.awaited(name, cfg),
		WritesLocally: func(ctx context.Context, req *core.Request) bool { return p.lists.Load().WritesLocally(ctx, req) },
	})
	p.detached = set.calls.NewGroup()
	return p
}

// newServer returns an entry's server, which has no chain yet.
func (set *Servers) newServer(p *processes, cfg config.Server) *server {
	s := &server{processes: p, config: cfg, secrets: secrets.Of(cfg, set.program.Secrets())}
	s.overrides, s.results = overrides.New(p.name, cfg, p.log), results.New(cfg, set.toolSearch)
	s.runner = run.New(p.pool, set.calls, p.detached, cfg.Timeout, p.log)
	s.catalog = catalog.New(catalog.Options{Name: p.name, Server: cfg, Pool: s.pool, Log: p.log})
	s.catalog.Wrap(core.Chain([]core.Middleware{results.Schemas(cfg), structured.New(cfg), questions.New(set.sealer, set.limits, p.roots)}, s.runner))
	p.lists.Store(s.catalog)
	return s
}

func (s *server) close() {
	defer close(s.gone)
	s.catalog.Close()
	s.detached.Close(core.Errorf(core.ServerDied, "the bridge stopped the server during the call"))
	s.pool.Close()
	s.access.Close()
}

// status is that of the pool, unless the server's guards do not fit its tools.
func (s *server) status() pool.Status {
	status := s.pool.Status()
	if problem := cmp.Or(s.catalog.Problem(), s.overrides.Problem()); problem != "" {
		status.State, status.Error = pool.Failed, problem
	}
	return status
}

// view implements [core.Server.View].
func (set *Servers) view(p *processes) func(*core.Request) core.View {
	return func(req *core.Request) (v core.View) {
		v.Source.Processes, v.Source.Rules = p.id, set.rules.Load().Digest(req.Caller, p.name)
		v.Shared = p.pool.Shares(req)
		return v
	}
}

// describe returns the server's item of [mcp.ListServers].
func (s *server) describe() rawjson.Value {
	status := s.status()
	item := rawjson.Object{
		rawjson.M("name", rawjson.String(s.name)),
		rawjson.M("state", rawjson.String(status.State)),
		rawjson.M("transport", rawjson.String(transportOf(s.config))),
		rawjson.M("restarts", rawjson.Int(status.Restarts)),
	}
	if info := status.Info; info != nil {
		item = append(item,
			rawjson.M("protocolVersion", rawjson.String(info.Revision)),
			rawjson.M("serverInfo", info.Discovery.Get("_meta").Get(mcp.MetaServerInfo)),
			rawjson.M("capabilities", info.Discovery.Get("capabilities")))
	}
	if status.Error != "" {
		item = append(item, rawjson.M("error", rawjson.String(s.secrets.Text(status.Error))))
	}
	return item.JSON()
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
