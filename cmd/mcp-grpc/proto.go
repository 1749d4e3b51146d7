package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

func protoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proto --out DIR " + sourceUsage,
		Short: "Write .proto files with a typed method for each tool",
	}
	dir := cmd.Flags().StringP("out", "o", "", "write the files under `DIR`")
	src := addSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return exitError{exitUsage, fmt.Errorf("--out DIR is required; see %s --help", cmd.CommandPath())}
		}
		b, err := src.start(forInspection)
		if err != nil {
			return err
		}
		defer stopNow(b)
		reports, err := b.Check(cmd.Context()) // which waits for slow servers
		if err != nil {
			return err
		}
		files, warnings, err := b.ProtoFiles(cmd.Context())
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			cmd.PrintErrln("warning:", printable(warning))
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
		return anyFailed(reports)
	}
	return cmd
}
