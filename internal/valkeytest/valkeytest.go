// Package valkeytest runs Valkey for a test.
package valkeytest

import (
	"bufio"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Start runs valkey-server, from PATH, on a Unix socket, with more arguments.
func Start(t *testing.T, socket string, more ...string) (stop func()) {
	cmd := exec.Command("valkey-server", append([]string{"--port", "0", "--unixsocket", socket, "--save", ""}, more...)...)
	cmd.Dir = filepath.Dir(socket)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	stop = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(stop)
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		if strings.Contains(strings.ToLower(scanner.Text()), "ready to accept") {
			return stop
		}
	}
	t.Fatal("valkey-server did not start")
	return nil
}
