// Package client helps a Go program call a running bridge. [Dial] connects with the right
// limits, retries and credentials, [Call] runs a tool and answers its questions, and [Events]
// follows a server's events. For everything else, use the generated clients of package mcpgrpcv1
// on the same connection.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed" // for ServiceConfig
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/textfile"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

//go:embed service_config.json
var serviceConfig string

// ServiceConfig returns the gRPC service config that [Dial] uses. It spreads calls over the
// addresses of a name, and retries reads and lists that were UNAVAILABLE. It never retries a
// tool call. Other languages can load service_config.json from this package's directory.
func ServiceConfig() string { return serviceConfig }

const (
	sessionKey             = "mcp-grpc-session"
	defaultMaxMessageBytes = 64 << 20
	// envelopeBytes is the room for what gRPC's message adds to the server's.
	envelopeBytes  = 1 << 20
	connectTimeout = 10 * time.Second
	maxRedialDelay = 5 * time.Second
	pingInterval   = time.Minute
)

// Options say how to reach a bridge. The zero value suits one on this machine.
type Options struct {
	// Token is an API key or a JWT, sent as a bearer token.
	Token string
	// CAFile holds the PEM certificates to trust instead of the system's. It turns on TLS.
	CAFile string
	// CertFile and KeyFile are a client certificate and its key. They turn on TLS.
	CertFile, KeyFile string
	// MaxMessageBytes is the bridge's limits.maxMessageBytes. Default 64 MiB.
	MaxMessageBytes int
}

// Dial returns a connection to the bridge at address, which connects on first use. The address
// is grpcs://HOST:PORT for TLS, grpc://HOST:PORT for plain text, unix:///PATH, or any gRPC target.
// In the first two the port may be left out, for 443 and 50051.
//
// A token leaves this machine in plain text only if the address says grpc://.
// The options in more come last, and so override Dial's own.
func Dial(address string, o Options, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	target, plain := strings.CutPrefix(address, "grpc://")
	target, secure := strings.CutPrefix(target, "grpcs://")
	hasFiles := o.CAFile != "" || o.CertFile != "" || o.KeyFile != ""
	if plain || secure {
		target = strings.TrimSuffix(target, "/")
	}
	if strings.HasPrefix(address, "unix://") || strings.HasPrefix(address, "/") {
		if err := socket.Check(address); err != nil {
			return nil, fmt.Errorf("the address %q %w", address, err)
		}
	}
	switch {
	case target == "", strings.HasPrefix(target, "http://"), strings.HasPrefix(target, "https://"),
		(plain || secure) && strings.Contains(target, "/"):
		return nil, fmt.Errorf("%q is no address of a gRPC port: write HOST:PORT, grpc://HOST:PORT or grpcs://HOST:PORT, or unix:///PATH", address)
	case plain && hasFiles:
		return nil, errors.New("certificates need TLS, but grpc:// is plain text: write grpcs://")
	case o.Token != "" && !plain && !secure && !hasFiles && !isLocal(target):
		return nil, fmt.Errorf("the token would travel in plain text: write grpcs://%s for TLS, or grpc://%[1]s to allow it", target)
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("the token has a character that a header cannot carry")
	case o.MaxMessageBytes < 0:
		return nil, errors.New("MaxMessageBytes is negative")
	case plain:
		target = dnsTarget(target, "50051")
	case secure:
		target = dnsTarget(target, "443")
	}
	transport := insecure.NewCredentials()
	if secure || hasFiles {
		config, err := o.tlsConfig()
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(config)
	}
	redial := backoff.DefaultConfig
	redial.BaseDelay, redial.MaxDelay = 100*time.Millisecond, maxRedialDelay
	// A reply may carry its structured content twice: as a Value, and as exact JSON text.
	maxReply := 2*cmp.Or(o.MaxMessageBytes, defaultMaxMessageBytes) + envelopeBytes
	opts := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithDisableServiceConfig(), // so that no DNS record can turn on retries of tool calls
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval}),
	}
	if o.Token != "" {
		opts = append(opts, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + o.Token}))
	}
	return grpc.NewClient(target, append(opts, more...)...)
}

// WithSession returns a context whose calls run in a session from SessionService.
func WithSession(ctx context.Context, id string) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx)
	md = md.Copy()
	md.Set(sessionKey, id)
	return metadata.NewOutgoingContext(ctx, md)
}

func inSession(ctx context.Context) bool {
	md, _ := metadata.FromOutgoingContext(ctx)
	ids := md.Get(sessionKey)
	return len(ids) > 0 && ids[0] != ""
}

// dnsTarget returns the gRPC target for the host of a URL, whose port may be left out.
func dnsTarget(host, defaultPort string) string {
	u := url.URL{Host: host}
	return "dns:///" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
}

func isLocal(target string) bool {
	host, _, err := net.SplitHostPort(target)
	return socket.IsAddress(target) || err == nil && (host == "" || host == "localhost" || net.ParseIP(host).IsLoopback())
}

func (o Options) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		pem, err := textfile.Read(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the CA file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", o.CAFile)
		}
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("a client certificate needs both its file and its key's")
	}
	if o.CertFile != "" {
		pair, err := textfile.KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because Dial has decided where plain text will do.
func (bearer) RequireTransportSecurity() bool { return false }
