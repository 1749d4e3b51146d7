package stdio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
)

var windowsCommand = regexp.MustCompile(`(?i)^(cmd|powershell|wsl)$|\.(exe|cmd|bat|ps1)$|(^|/)[a-z]:[\\/]`)

// A process is asked to stop by closing its input, then by SIGTERM, then by SIGKILL.
const (
	inputGrace = 500 * time.Millisecond
	termGrace  = 2 * time.Second
)

// process is a child together with its descendants.
type process struct {
	cmd                   *exec.Cmd
	family                *family
	stdin, stdout, stderr *os.File
	exited                chan struct{}
}

func start(s config.Server) (_ *process, err error) {
	if s.Cwd != "" {
		if _, err := os.Stat(s.Cwd); err != nil {
			return nil, fmt.Errorf("its working directory cannot be used: %w", err)
		}
	}
	cmd := exec.Command(locate(s), s.Args...)
	cmd.Dir, cmd.Env = s.Cwd, environment(s)
	p := &process{cmd: cmd, exited: make(chan struct{})}

	// The pipes are ours, not exec's, so that Wait does not wait for descendants.
	var in, out, errOut *os.File
	defer func() {
		closeAll(in, out, errOut)
		if err != nil {
			p.closePipes()
		}
	}()
	if in, p.stdin, err = os.Pipe(); err != nil {
		return nil, err
	}
	if p.stdout, out, err = os.Pipe(); err != nil {
		return nil, err
	}
	if p.stderr, errOut, err = os.Pipe(); err != nil {
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, errOut

	p.family, err = startFamily(cmd)
	missing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && runtime.GOOS != "windows" && windowsCommand.MatchString(s.Command):
		return nil, fmt.Errorf(`the command %q is for Windows, and this is %s: name the server's own program, with no "cmd /c", drive, .exe or .cmd`, s.Command, runtime.GOOS)
	case missing:
		return nil, fmt.Errorf("the command %q was not found: install it, or give its full path", s.Command)
	case err != nil:
		return nil, fmt.Errorf("the command %q cannot be started: %w", s.Command, err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // status reports how it ended
		p.family.release()
	}()
	return p, nil
}

// locate finds the command on the PATH that the config gives the server, if it gives one.
func locate(s config.Server) string {
	if filepath.Base(s.Command) == s.Command {
		for _, dir := range filepath.SplitList(s.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, s.Command)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return s.Command
}

// stop returns when the process has ended and its descendants have been killed.
func (p *process) stop() {
	closeAll(p.stdin)
	if within(inputGrace, p.exited) {
		return
	}
	p.family.terminate()
	if !within(termGrace, p.exited) {
		_ = p.cmd.Process.Kill() // it may have ended just now
		<-p.exited
	}
}

func (p *process) status() string { return p.cmd.ProcessState.String() }

func (p *process) closePipes() { closeAll(p.stdin, p.stdout, p.stderr) }

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a nil or closed file only says so
	}
}
