package main

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

const errRefused = windows.WSAECONNREFUSED

// createFilesWith does nothing: a socket gets the access list of its folder.
func createFilesWith(fs.FileMode) (restore func()) { return func() {} }
