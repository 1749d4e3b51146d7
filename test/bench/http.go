//go:build linux

package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"strconv"
)

// post returns a request to the process, with its callers' credentials.
func (p *process) post(path, headers, body string) []byte {
	return post(p.http, path, p.authorization()+headers, body)
}

func (p *process) authorization() string {
	if p.bearer == "" {
		return ""
	}
	return "Authorization: " + p.bearer + "\r\n"
}

func (p *process) dial() *httpConn { return &httpConn{address: p.http, tls: p.tls} }

func post(host, path, headers, body string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s",
		path, host, headers, len(body), body)
}

// httpConn is one kept-alive HTTP/1.1 connection. A call through net/http's client would
// cost about as much as the subjects that it measures.
type httpConn struct {
	address string
	tls     *tls.Config
	conn    net.Conn
	reader  *bufio.Reader
	// session is the last Mcp-Session-Id that it saw.
	session []byte
}

func (h *httpConn) close() {
	if h.conn != nil {
		_ = h.conn.Close()
		h.conn = nil
	}
}

func (h *httpConn) exchange(request []byte, reply *[]byte) error {
	reused := h.conn != nil
	if !reused {
		conn, err := net.Dial("tcp", h.address)
		if err != nil {
			return err
		}
		if h.tls != nil {
			conn = tls.Client(conn, h.tls)
		}
		h.conn, h.reader = conn, bufio.NewReaderSize(conn, 32<<10)
	}
	_, _ = h.conn.Write(request) // a refusal may cut it short, and says more than the write's error
	if _, err := h.reader.Peek(1); err != nil {
		if h.close(); reused { // Node closes a connection that has been idle for five seconds
			return h.exchange(request, reply)
		}
		return err
	}
	return h.read(reply)
}

func (h *httpConn) read(reply *[]byte) error {
	status, length, chunked := 0, 0, false
	for first := true; ; first = false {
		line, err := h.reader.ReadSlice('\n')
		if err != nil {
			return err
		}
		if len(line) <= 2 {
			break
		}
		name, value, _ := bytes.Cut(line, []byte(" "))
		switch value = bytes.TrimSpace(value); {
		case first:
			status, err = strconv.Atoi(string(value[:min(3, len(value))]))
		case bytes.EqualFold(name, []byte("content-length:")):
			length, err = strconv.Atoi(string(value))
		case bytes.EqualFold(name, []byte("transfer-encoding:")):
			chunked = true
		case bytes.EqualFold(name, []byte("mcp-session-id:")):
			h.session = append(h.session[:0], value...)
		}
		if err != nil {
			return err
		}
	}
	body, source := bytes.NewBuffer((*reply)[:0]), io.LimitReader(h.reader, int64(length))
	if chunked {
		source = httputil.NewChunkedReader(h.reader)
	}
	_, err := body.ReadFrom(source)
	if chunked && err == nil {
		_, err = h.reader.Discard(len("\r\n"))
	}
	if *reply = body.Bytes(); status/100 != 2 {
		return &statusError{status, fmt.Sprintf("%.300s", *reply)}
	}
	return err
}

type statusError struct {
	status int
	body   string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.status, e.body) }

// metrics returns a bridge's page of them.
func (p *process) metrics() (string, error) {
	conn, page := p.dial(), []byte(nil)
	defer conn.close()
	err := conn.exchange([]byte("GET /metrics HTTP/1.1\r\nHost: "+p.http+"\r\n"+p.authorization()+"\r\n"), &page)
	return string(page), err
}
