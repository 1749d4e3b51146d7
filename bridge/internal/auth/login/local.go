package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// Login signs in through a browser on this machine (RFC 8252). It calls open with the address to visit.
func (a *Account) Login(ctx context.Context, open func(address string)) error {
	redirect, err := url.Parse(cmp.Or(a.server.OAuth.RedirectURL, "http://127.0.0.1:0/callback"))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", redirect.Host)
	if err != nil {
		return fmt.Errorf("cannot listen for the browser: %w", err)
	}
	defer listener.Close()
	if redirect.Port() == "0" {
		redirect.Host = listener.Addr().String()
	}
	if o := a.server.OAuth; o.RedirectURL+o.ClientID+o.ClientMetadataURL == "" {
		redirect.Path += "/" + rand.Text() // which no other provider would send a code to
	}
	// Each login registers anew: its port is new, and an old registration may have expired.
	f, address, err := a.begin(ctx, redirect.String(), nil)
	if err != nil {
		return err
	}
	outcome := make(chan error, 1)
	var once sync.Once
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != f.State || r.URL.Path != cmp.Or(redirect.Path, "/") {
			show(w, http.StatusBadRequest, page{Text: "This is not the sign-in that mcp-grpc is waiting for."})
			return
		}
		once.Do(func() {
			err := a.finish(r.Context(), f, r.URL.Query())
			showOutcome(w, err)
			outcome <- err
		})
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with Close
	open(address)
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	// Browsers open spare connections, which Shutdown would wait for.
	grace, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = server.Shutdown(grace), server.Close()
	serving.Wait()
	return err
}
