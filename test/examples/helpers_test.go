// Package examples runs the programs in examples/, and clients generated from `mcp-grpc proto`.
// Run it with `make test-examples`, which generates their code first.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func inRepo(path string) string { return filepath.Join(harness.Root(), filepath.FromSlash(path)) }

// run returns what a program prints, and fails the test if the program does.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var errOut strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = harness.Root(), append(os.Environ(), env...), &errOut
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, errOut.String())
	}
	return string(out)
}

// listen starts a server that prints its address. Stop sends it SIGTERM and waits for it.
func listen(t *testing.T, program string, args ...string) (address string, stop func() error) {
	t.Helper()
	cmd, log, exited := exec.CommandContext(t.Context(), program, args...), new(harness.Log), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	err := cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(exited)
		err = cmd.Wait()
	}()
	t.Cleanup(func() { <-exited })
	announcement := regexp.MustCompile(`listening on (\S+)\n`)
	harness.Until(t, program+" listens", func() bool {
		select {
		case <-exited:
			t.Fatalf("%s ended: %v\n%s", program, err, log)
		default:
		}
		return announcement.MatchString(log.String())
	})
	return announcement.FindStringSubmatch(log.String())[1], func() error {
		if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
			return err
		}
		<-exited
		return err
	}
}

// generatePython writes the typed methods of some servers as Python, and returns the variable that finds it.
func generatePython(t *testing.T, source ...string) (env []string) {
	t.Helper()
	protos, code := t.TempDir(), t.TempDir()
	run(t, nil, harness.Binary(t), append([]string{"proto", "--out", protos}, source...)...)
	template := `{"version": "v2", "plugins": [{"protoc_builtin": "python", "out": "."}, {"local": "grpc_python_plugin", "out": "."}]}`
	run(t, nil, inRepo(".bin/buf"), "generate", protos, "--template", template, "--output", code)
	return []string{"PYTHONPATH=" + code}
}

func wantIn(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
