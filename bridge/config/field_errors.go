package config

import (
	"fmt"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/suggest"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

// fieldError is what is wrong with one setting. It never holds the value.
type fieldError struct{ path, cause string }

func (f fieldError) String() string { return strings.TrimSpace(f.path + " " + f.cause) }

// fieldErrors collects them. Its checks pass a value that is not set.
type fieldErrors []fieldError

// when adds an error if wrong is true.
func (f *fieldErrors) when(wrong bool, path, format string, args ...any) {
	if wrong {
		*f = append(*f, fieldError{path, fmt.Sprintf(format, args...)})
	}
}

func (f *fieldErrors) oneOf(path, value string, choices []string) {
	if value != "" && !slices.Contains(choices, value) {
		near := suggest.Near(value, choices)
		f.when(true, path, "must be one of %s%s", strings.Join(choices, ", "), suggest.Hint(near[:min(len(near), 1)]))
	}
}

func (f *fieldErrors) url(path, value string, schemes ...string) *url.URL {
	u, err := url.Parse(value)
	if value != "" && (err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme)) {
		f.when(true, path, "must be a URL that begins with %s://", strings.Join(schemes, ":// or "))
	}
	if err != nil {
		return new(url.URL)
	}
	return u
}

// listenAddress checks a host and port, or a socket's address.
func (f *fieldErrors) listenAddress(path, value string) {
	if socket.IsAddress(value) || strings.HasPrefix(value, "/") {
		f.socket(path, value)
	} else {
		f.address(path, value)
	}
}

func (f *fieldErrors) socket(path, value string) {
	err := socket.Check(value)
	f.when(err != nil, path, "%v", err)
}

func (f *fieldErrors) address(path, value string) {
	_, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	f.when(value != "" && err != nil, path, "must be a host and port, such as 127.0.0.1:8080")
}

func (f *fieldErrors) keyPair(path, cert, key string) {
	f.when((cert == "") != (key == ""), path, "needs both certFile and keyFile")
}

func (f *fieldErrors) noneEmpty(path string, list []string) {
	f.when(slices.Contains(list, ""), path, "has an empty item")
}

// scopes checks the grammar of RFC 6749, section 3.3.
func (f *fieldErrors) scopes(path string, list []string) {
	for i, scope := range list {
		odd := strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
		f.when(scope == "" || odd, fmt.Sprintf("%s[%d]", path, i), "must be one word of printable ASCII, with no quote or backslash")
	}
}

// notNegative checks each number and duration in a struct.
func (f *fieldErrors) notNegative(path string, settings any) {
	for field, value := range reflect.ValueOf(settings).Fields() {
		f.when(value.CanInt() && value.Int() < 0, join(path, keyOf(field)), "cannot be negative")
	}
}
