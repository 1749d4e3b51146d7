package config

import (
	"fmt"
	"strings"
	"time"
)

// CallHook is a gRPC service that implements mcpgrpc.v1.HookService.
type CallHook struct {
	// URL is its grpc:// or grpcs:// address.
	URL string `json:"url,omitempty"`
	// Servers are the servers whose calls it sees. * matches any text. Default: all.
	Servers []string `json:"servers,omitempty"`
	// Timeout is how long it may take to answer. Default 5 seconds.
	Timeout time.Duration `json:"timeout,omitempty"`
	// FailOpen lets a call go on if the hook is down, slow or wrong. By default the call is denied.
	FailOpen bool `json:"failOpen,omitempty"`
	// Headers are sent to it as metadata.
	Headers map[string]string `json:"headers,omitempty"`
	// TLS says how to trust it, and which certificate to show it.
	TLS ClientTLS `json:"tls,omitzero"`
}

func (h CallHook) check(f *fieldErrors, index int) {
	path := fmt.Sprintf("callHooks[%d]", index)
	f.when(h.URL == "", path+".url", "is required")
	if u := f.url(path+".url", h.URL, "grpc", "grpcs"); u != nil {
		f.when(strings.Trim(u.Path, "/") != "", path+".url", "must have no path")
	}
	f.noneEmpty(path+".servers", h.Servers)
	f.notNegative(path, h)
	f.keyPair(path+".tls", h.TLS.CertFile, h.TLS.KeyFile)
	for name := range h.Headers {
		f.headerName(path+".headers", name)
	}
}
