// Command mcp-grpc turns MCP servers into typed gRPC services with a REST facade, and lets
// MCP hosts reach servers over gRPC.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/demo"
)

// exitError is an error with an exit status of its own. With a nil err nothing is printed.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// exitUsage is the exit status for a wrong command line.
const exitUsage = 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := rootCommand()
	ran, err := root.ExecuteContextC(ctx)
	stop()
	if err == nil {
		return
	}
	exit := exitError{status: 1, err: err}
	if ran == root { // there is no such command
		exit.status = exitUsage
	}
	if errors.As(err, &exit); exit.err != nil {
		fmt.Fprintln(os.Stderr, "mcp-grpc:", printable(err.Error()))
	}
	os.Exit(exit.status)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "mcp-grpc",
		Short:         "Serve MCP servers as typed gRPC and REST, and reach them over gRPC",
		Version:       bridge.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().Lookup("config") != nil && cmd.Flags().NArg() > 0 {
			err = fmt.Errorf("%w; a server's command comes after --", err)
		}
		return exitError{exitUsage, fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
	})
	root.AddCommand(serveCommand(), stdioCommand(), checkCommand(), protoCommand(), demoCommand(), versionCommand())
	root.AddCommand(toolsCommand(), callCommand(), watchCommand())
	return root
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run the demo MCP server on stdio",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return unlessStopped(cmd.Context(), demo.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout()))
		},
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and the MCP revisions spoken",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "mcp-grpc %s\nMCP revisions: %s\n", bridge.Version(), strings.Join(bridge.Revisions(), ", "))
			return err
		},
	}
}

// unlessStopped drops the error of work that a signal ended.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}
