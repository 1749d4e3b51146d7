// Package socket reads the addresses of Unix sockets, which are unix:///PATH.
package socket

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"syscall"
)

// maxPathBytes is what the system's address holds, less the byte that ends the path.
const maxPathBytes = len(syscall.RawSockaddrUnix{}.Path) - 1

// IsAddress reports whether an address is meant as a socket's. A host may be named unix too.
func IsAddress(address string) bool {
	rest, found := strings.CutPrefix(strings.ToLower(address), "unix:")
	return found && strings.Trim(rest, "0123456789") != ""
}

// Check returns what is wrong with a socket's address, in words that follow the setting's name.
func Check(address string) error {
	if !strings.HasPrefix(strings.ToLower(address), "unix:///") {
		return errors.New("must be unix:///PATH, with three slashes")
	}
	u, err := url.Parse(address)
	switch {
	case err != nil, strings.ContainsAny(address, "?#"), strings.Contains(u.Path, "\x00"):
		return errors.New("is a URL, so its path must have %3F for ?, %23 for # and %25 for %, and no control character")
	case strings.HasSuffix(u.Path, "/"):
		return errors.New("must end with the name of the socket's file")
	case len(u.Path) > maxPathBytes:
		return fmt.Errorf("has a path of %d bytes, and this system allows a socket %d", len(u.Path), maxPathBytes)
	}
	return nil
}
