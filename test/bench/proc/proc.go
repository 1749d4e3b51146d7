//go:build linux

// Package proc reads what Linux knows about a process.
package proc

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPU returns the processor time of all of a process's threads, without its children's.
func CPU(pid int) (time.Duration, error) {
	var spent unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &spent) // the clock that clock_getcpuclockid(3) names
	return time.Duration(spent.Nano()), err
}

// Memory returns a process's resident bytes: now, and the most since [ResetPeak].
func Memory(pid int) (now, peak float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	for name, into := range map[string]*float64{"VmRSS:": &now, "VmHWM:": &peak} {
		_, rest, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(rest, into); err != nil {
			return 0, 0, fmt.Errorf("process %d has no %s it has ended", pid, name)
		}
	}
	return now * 1024, peak * 1024, nil
}

// ResetPeak makes a process's peak memory its present memory.
func ResetPeak(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}
