//go:build unix

package stdio

import (
	"os"
	"os/exec"
	"syscall"
)

// family is a child's process group.
type family struct {
	group int
	// lifeline is the bridge's end of a pipe whose other end the child holds.
	lifeline *os.File
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirs)
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		closeAll(ours)
		return nil, err
	}
	killOnHangUp(theirs, cmd.Process.Pid)
	return &family{cmd.Process.Pid, ours}, nil
}

func (f *family) terminate() { _ = syscall.Kill(-f.group, syscall.SIGTERM) }

// release kills what is left of the group once its leader has ended.
func (f *family) release() {
	_ = syscall.Kill(-f.group, syscall.SIGKILL) // it is usually empty
	closeAll(f.lifeline)
}
