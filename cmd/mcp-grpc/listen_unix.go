//go:build unix

package main

import (
	"io/fs"
	"syscall"
)

const errRefused = syscall.ECONNREFUSED

// createFilesWith sets the umask, which is the whole process's. So call it before any server starts.
func createFilesWith(mode fs.FileMode) (restore func()) {
	before := syscall.Umask(int(fs.ModePerm &^ mode))
	return func() { syscall.Umask(before) }
}
