package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// The exit statuses, which docs/cli.md lists.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitToolFailed  = 3
	exitNotFound    = 4
	exitUnreachable = 5
	exitDenied      = 6
	exitTimeout     = 7
	exitChanged     = 8
	exitBreaking    = 9
	exitInterrupted = 130
)

// exitError is an error with an exit status of its own. With a nil err nothing is printed.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// noArgs is [cobra.NoArgs] with the exit status of a wrong command line.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return exitError{exitUsage, fmt.Errorf("unexpected %q; see %s --help", args[0], cmd.CommandPath())}
	}
	return nil
}

// ignoreIfStopped drops the error of work that runs until a signal ends it.
func ignoreIfStopped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// orInterrupted replaces the error of work that a signal cut short.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return exitError{exitInterrupted, errors.New("interrupted")}
	}
	return err
}
