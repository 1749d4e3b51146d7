package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve " + sourceUsage,
		Short: "Serve MCP servers as gRPC, REST and MCP",
		Long:  "Serve MCP servers as gRPC, REST and MCP. With no server given, it serves the built-in demo.",
		Example: "  mcp-grpc serve\n" +
			"  mcp-grpc serve -- npx -y @modelcontextprotocol/server-filesystem .\n" +
			"  mcp-grpc serve --config .vscode/mcp.json",
	}
	var set bridge.Config
	flags := cmd.Flags()
	flags.StringVar(&set.GRPC, "grpc", "", "listen for gRPC at `ADDR`: HOST:PORT or unix:///PATH (default 127.0.0.1:50051)")
	flags.StringVar(&set.HTTP, "http", "", "listen for REST, MCP and the docs at `ADDR`: HOST:PORT or unix:///PATH (default 127.0.0.1:8080)")
	flags.BoolVar(&set.Auth.AllowAnonymous, "allow-anonymous", false, "admit callers with no credentials, even beyond loopback")
	flags.StringVar(&set.Cluster.Advertise, "advertise", "", "tell other replicas to reach this one at `ADDR` (default: the gRPC address)")
	src := addSource(cmd)
	applyFlags := func(cfg *bridge.Config) {
		override(flags, "grpc", &cfg.GRPC, set.GRPC)
		override(flags, "http", &cfg.HTTP, set.HTTP)
		override(flags, "allow-anonymous", &cfg.Auth.AllowAnonymous, set.Auth.AllowAnonymous)
		override(flags, "advertise", &cfg.Cluster.Advertise, set.Cluster.Advertise)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return serve(cmd.Context(), src, applyFlags, cmd.OutOrStdout())
	}
	return cmd
}

func serve(ctx context.Context, src *source, applyFlags func(*bridge.Config), out io.Writer) error {
	tuneGC()
	// A reader of the log that has gone must cost its lines, and not end the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var grpcListener, httpListener net.Listener
	defer func() { // so that a start that fails leaves no socket's file
		for _, listener := range []net.Listener{grpcListener, httpListener} {
			if listener != nil {
				_ = listener.Close() // Serve may have closed it
			}
		}
	}()
	var started bridge.Config
	adjust := func(cfg *bridge.Config) (err error) {
		applyFlags(cfg)
		if grpcListener == nil {
			if err := cfg.Validate(); err != nil {
				return err
			}
			started = cfg.WithDefaults()
			if grpcListener, err = listen(ctx, started, "grpc", started.GRPC); err != nil {
				return err
			}
			if httpListener, err = listen(ctx, started, "http", started.HTTP); err != nil {
				return err
			}
		}
		if strings.HasSuffix(cfg.GRPC, ":0") && !isSocket(grpcListener.Addr()) { // other replicas need the port that was picked
			cfg.GRPC = grpcListener.Addr().String()
		}
		return nil
	}
	b, err := src.start(adjust)
	if err != nil {
		return err
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	running, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	watchConfig(running, &helpers, b, src, adjust)
	helpers.Go(func() { forceStopOnSecondSignal(ctx, running, b) })
	// Standard output may be the log's pipe, and full.
	go printStartup(out, started, src.isDemo(), grpcListener.Addr(), httpListener.Addr())
	return b.Serve(ctx, grpcListener, httpListener)
}

// watchConfig reloads the config on SIGHUP, and when its file or the first lock file changes, until ctx ends.
func watchConfig(ctx context.Context, helpers *sync.WaitGroup, b *bridge.Bridge, src *source, adjust func(*bridge.Config) error) {
	if src.file == "" {
		return
	}
	due, changed := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(due, syscall.SIGHUP)
	watch := func(path string) {
		config.Watch(ctx, path, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	}
	helpers.Go(func() { watch(src.file) })
	if path := src.started.ToolLock; path != "" {
		helpers.Go(func() { watch(path) })
	}
	helpers.Go(func() {
		defer signal.Stop(due)
		inForce := src.started
		for {
			asked := false
			select {
			case <-ctx.Done():
				return
			case <-due:
				asked = true
			case <-changed:
			}
			cfg, warnings, err := src.load()
			if err == nil && !asked {
				err = cfg.CheckEdit(inForce)
			}
			if err == nil {
				err = adjust(&cfg)
			}
			if err == nil {
				err = b.Reload(cfg)
			}
			if err != nil {
				b.Logger().Error("the config was not reloaded, and the old one stays in force", "error", err)
				continue
			}
			for _, warning := range warnings {
				b.Logger().Warn(warning)
			}
			inForce = cfg
			b.Logger().Info("config reloaded")
		}
	})
}

// forceStopOnSecondSignal cuts the drain short on a second signal.
func forceStopOnSecondSignal(first, running context.Context, b *bridge.Bridge) {
	select {
	case <-running.Done():
		return
	case <-first.Done():
	}
	second, stop := signal.NotifyContext(running, os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.Logger().Info("draining; interrupt again to stop at once")
	<-second.Done()
	_ = b.Shutdown(second) // its error only says that the drain was cut short
}

// printStartup prints the addresses, and commands that work as they stand.
func printStartup(out io.Writer, cfg bridge.Config, demo bool, grpcAddr, httpAddr net.Addr) {
	rpc, host := dialable(grpcAddr), dialable(httpAddr)
	curl, grpcurl := "curl", "grpcurl -plaintext"
	socketLine := ""
	if isSocket(httpAddr) {
		socketLine = "  HTTP  " + host + "\n"
		host, curl = "localhost", "curl --unix-socket "+shellWord(httpAddr.String())
	}
	web := "http://" + host
	if cfg.TLS.CertFile != "" {
		web, grpcurl = "https://"+host, "grpcurl"
	}
	target := rpc
	if isSocket(grpcAddr) {
		target = shellWord(rpc)
	}
	if (len(cfg.Auth.APIKeys) > 0 || cfg.Auth.JWT.Issuer+cfg.Auth.OIDC.Issuer != "" || len(cfg.Auth.JWTList) > 0) && !cfg.Auth.AllowAnonymous {
		const header = ` -H "Authorization: Bearer $MCP_GRPC_API_KEY"`
		curl, grpcurl = curl+header, grpcurl+header
	}
	curl, grpcurl = curl+" "+web+"/v1/servers/-/tools", grpcurl+" "
	if demo {
		curl = strings.Replace(curl, "/-/tools", `/demo/tools/echo:call -d '{"arguments": {"message": "hello"}}'`, 1)
		grpcurl += `-d '{"name": "echo", "arguments": {"message": "hello"}}' ` + target + " mcpgrpc.v1.ToolService/CallTool"
	} else {
		grpcurl += target + " mcpgrpc.v1.ToolService/ListTools"
	}
	try := []string{curl, grpcurl}
	if hasOnlySignIn(cfg.Auth) {
		address := shellWord(strings.TrimSuffix(cfg.Auth.PublicURL, "/") + "/mcp")
		try = []string{"mcp-grpc login --url " + address, "mcp-grpc check --url " + address}
	}
	// A closed standard output is no reason to stop serving.
	_, _ = fmt.Fprintf(out, "mcp-grpc %s\n  gRPC  %s\n%s  REST  %s/v1\n  MCP   %[4]s/mcp\n  docs  %[4]s/docs\n\nTry:\n  %s\n\n",
		bridge.Version(), rpc, socketLine, web, strings.Join(try, "\n  "))
}

// hasOnlySignIn reports whether single sign-on is the only source of tokens, so that nobody has a key to send.
func hasOnlySignIn(auth config.Auth) bool {
	hasOthers := len(auth.APIKeys) > 0 || auth.JWT.Issuer != "" || len(auth.JWTList) > 0
	return auth.OIDC.Issuer != "" && !hasOthers && !auth.AllowAnonymous
}

func isSocket(addr net.Addr) bool { return addr.Network() == "unix" }

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// dialable returns an address at which a listener can be reached from this machine.
func dialable(addr net.Addr) string {
	if isSocket(addr) {
		return (&url.URL{Scheme: "unix", Path: addr.String()}).String()
	}
	host, port, _ := net.SplitHostPort(addr.String())
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
}
