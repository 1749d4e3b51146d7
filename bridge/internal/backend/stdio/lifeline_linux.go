package stdio

import (
	"os"

	"golang.org/x/sys/unix"
)

// killOnHangUp has the kernel send SIGKILL to a process group when the other end of
// pipe closes, as it does however the bridge dies. Pdeathsig would reach the child
// alone, and leave the real server behind a shell or npx running.
func killOnHangUp(pipe *os.File, group int) {
	fd := pipe.Fd()
	for _, step := range [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(fd, step[0], step[1]); err != nil {
			return // the group has ended already
		}
	}
}
