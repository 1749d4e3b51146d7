package main

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

// nameAsRemote gives a bridge's server the name that it has there, which is part of its
// methods' names. It reports whether the URL has that name.
func nameAsRemote(cfg *bridge.Config) bool {
	server := cfg.Servers["default"]
	address, err := url.Parse(server.URL)
	if err != nil {
		return false
	}
	name := strings.Trim(address.Path, "/")
	if socket.IsAddress(server.URL) {
		name = address.Fragment
	}
	if name == "" {
		return false
	}
	cfg.Servers = map[string]config.Server{name: server}
	return true
}

func protoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proto --out DIR " + sourceUsage,
		Short: "Write the contract's .proto files, and a typed method for each tool",
	}
	dir := cmd.Flags().StringP("out", "o", "", "write the files under `DIR`")
	src := addSource(cmd)
	cmd.Flags().StringVar(&src.addr, "addr", "", "use all servers of the running bridge at `ADDR`; grpcs://ADDR for TLS")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return exit.With(exit.Usage, fmt.Errorf("--out DIR is required; see %s --help", cmd.CommandPath()))
		}
		b, err := src.start(func(cfg *bridge.Config) error {
			if src.addr != "" {
				if err := src.useBridge(cmd.Context(), cfg); err != nil {
					return err
				}
			} else if src.isGRPC() && !nameAsRemote(cfg) {
				cmd.PrintErrln(`warning: the methods are named after the server "default"; for those of a running bridge, give --addr HOST:PORT, or grpc://HOST:PORT/SERVER`)
			}
			err := forInspection(cfg)
			// No tool is called here, so a guard that matches nothing must not fail Check.
			cfg.CallHooks = nil
			eachServer(cfg, func(server *config.Server) { server.ConfirmTools = nil })
			return err
		})
		if err != nil {
			return err
		}
		defer stopNow(b)
		reports, err := b.Check(cmd.Context()) // which waits for slow servers
		if err != nil {
			return exit.OrInterrupted(cmd.Context(), err)
		}
		files, warnings, err := b.ProtoFiles(cmd.Context())
		if err != nil {
			return exit.OrInterrupted(cmd.Context(), err)
		}
		for _, warning := range warnings {
			cmd.PrintErrln("warning:", console.Printable(warning))
		}
		if err := addClientFiles(cmd.Context(), files, *dir); err != nil {
			return exit.OrInterrupted(cmd.Context(), err)
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			path := filepath.Join(*dir, filepath.FromSlash(name))
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(path, files[name], 0o644); err != nil {
				return err
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), path); err != nil {
				return err
			}
		}
		for _, path := range leftOver(*dir, files) {
			cmd.PrintErrf("warning: %s is left over from an earlier run; delete it if its server is gone\n", console.Printable(path))
		}
		return anyFailed(reports)
	}
	return cmd
}
