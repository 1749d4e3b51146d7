package backend

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/auth/outbound"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp/version"
)

const (
	// pingAfter finds a peer that vanished under an idle watch. A gRPC server hangs
	// up on clients that ping more often than every five minutes.
	pingAfter = 6 * time.Minute
	// maxBackoff bounds the pause between two attempts to reach the remote.
	maxBackoff     = 5 * time.Second
	connectTimeout = 20 * time.Second
	streamWindow   = 1 << 20
)

// GRPCTarget is how to reach a gRPC server, for the back ends that speak to one.
type GRPCTarget struct {
	// Server is the URL's path, or a socket's fragment: a remote bridge's name for the server. "" is all of them as one.
	Server          string
	Credentials     *outbound.Credentials
	MaxMessageBytes int

	address string
	// prefix comes before the path of each method.
	prefix  string
	options []grpc.DialOption
}

// NewGRPCTarget reads the entry of a server whose URL is grpc://HOST:PORT[/PATH], grpcs:// for
// TLS, or unix:///SOCKET[#SERVER]. It connects to nothing.
func NewGRPCTarget(s config.Server, maxMessageBytes int) (*GRPCTarget, error) {
	t := &GRPCTarget{MaxMessageBytes: maxMessageBytes}
	u, err := url.Parse(s.URL)
	if err != nil || !t.locate(u, len(s.Methods)+len(s.Descriptors) > 0) {
		return nil, errors.New("url must be grpc://HOST:PORT[/SERVER], grpcs://HOST:PORT[/SERVER] or unix:///PATH")
	}
	if s.Proxy != "" {
		return nil, errors.New("proxy is for HTTP servers; a gRPC server is reached through HTTPS_PROXY")
	}
	if err := checkMetadata(s); err != nil {
		return nil, err
	}
	security := insecure.NewCredentials()
	if u.Scheme == "grpcs" {
		tlsConfig, err := outbound.TLS(s.TLS)
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(tlsConfig)
	}
	var authority string
	for name, value := range s.Headers {
		if strings.EqualFold(name, "Host") {
			authority = strings.TrimSpace(value)
			security = namedPeer{security, cmp.Or(s.TLS.ServerName, u.Host)}
		}
	}
	if t.Credentials, err = outbound.NewCredentials(s); err != nil {
		return nil, err
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = maxBackoff/20, maxBackoff
	t.options = []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithAuthority(authority),
		grpc.WithUserAgent("mcp-grpc/" + version.String()),
		// A retry policy published in DNS could repeat a tool call.
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithIdleTimeout(0),
		// Fixed flow-control windows spare the pings that would otherwise size them.
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(4 * streamWindow),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
	}
	return t, nil
}

// locate reads a URL, and reports whether it is right. For a plain service, its path is a prefix.
func (t *GRPCTarget) locate(u *url.URL, plainService bool) bool {
	if u.User != nil || u.RawQuery != "" {
		return false
	}
	if u.Scheme == "unix" {
		t.address = (&url.URL{Scheme: u.Scheme, Path: u.Path}).String()
		if u.Fragment != "-" {
			t.Server = u.Fragment
		}
		return u.Host == "" && u.Path != ""
	}
	port := map[string]string{"grpc": "50051", "grpcs": "443"}[u.Scheme]
	t.address = "dns:///" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	switch path := strings.Trim(u.EscapedPath(), "/"); {
	case path == "", path == "-":
	case plainService:
		t.prefix = "/" + path
	case strings.Contains(path, "/"):
		return false
	default:
		t.Server = strings.Trim(u.Path, "/")
	}
	return port != "" && u.Hostname() != ""
}

// namedPeer keeps TLS to the name of the URL or of tls.serverName, whatever the :authority is, as for an HTTP server.
type namedPeer struct {
	credentials.TransportCredentials
	name string
}

func (p namedPeer) ClientHandshake(ctx context.Context, _ string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return p.TransportCredentials.ClientHandshake(ctx, p.name, conn)
}

func (p namedPeer) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: p.TransportCredentials.Info().SecurityProtocol}
}

func (p namedPeer) Clone() credentials.TransportCredentials {
	return namedPeer{p.TransportCredentials.Clone(), p.name}
}

var (
	metadataKey   = regexp.MustCompile(`^[\w.-]+$`)
	metadataValue = regexp.MustCompile(`^[ -~]*$`)
)

// checkMetadata refuses the headers that HTTP allows and gRPC does not.
func checkMetadata(s config.Server) error {
	for _, name := range append(slices.Sorted(maps.Keys(s.Headers)), slices.AppendSeq(slices.Clone(s.ForwardHeaders), maps.Values(s.MapHeaders))...) {
		switch {
		case !metadataKey.MatchString(name), strings.HasPrefix(strings.ToLower(name), "grpc-"):
			return fmt.Errorf(`the header %q cannot be gRPC metadata, whose names have only letters, digits and "-_.", and do not start with "grpc-"`, name)
		case !metadataValue.MatchString(strings.TrimSpace(s.Headers[name])):
			return fmt.Errorf("the header %q cannot be gRPC metadata, whose values have only printable ASCII", name)
		}
		if _, err := decodeBinary(strings.TrimSpace(s.Headers[name])); err != nil && strings.HasSuffix(strings.ToLower(name), binarySuffix) {
			return fmt.Errorf("the header %q ends in %q, so its value must be base64", name, binarySuffix)
		}
	}
	return nil
}

// binarySuffix ends the name of metadata whose value is bytes. A header has those in base64.
const binarySuffix = "-bin"

func decodeBinary(value string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
}

// Metadata returns headers as gRPC metadata.
func Metadata(header http.Header) metadata.MD {
	md := make(metadata.MD, len(header)+1)
	for name, values := range header {
		switch name = strings.ToLower(name); {
		case name == "host": // it is the :authority
		case strings.HasSuffix(name, binarySuffix): // gRPC encodes it
			for _, value := range values {
				if decoded, err := decodeBinary(value); err == nil {
					value = string(decoded)
				}
				md[name] = append(md[name], value)
			}
		default:
			md[name] = values
		}
	}
	return md
}

// IsMetadataValue reports whether gRPC can send text as metadata.
func IsMetadataValue(text string) bool { return metadataValue.MatchString(text) }

// Channel is a channel to a [GRPCTarget].
type Channel struct {
	*grpc.ClientConn
	prefix      string
	unreachable func()
	calls       atomic.Int64
}

// Open returns a channel, which connects when it is first used. While it is watched, it calls
// unreachable when the server cannot be reached and no call is under way: a server that is
// draining takes no new connection, but still finishes what it has.
func (t *GRPCTarget) Open(unreachable func(), more ...grpc.DialOption) (*Channel, error) {
	conn, err := grpc.NewClient(t.address, slices.Concat(t.options, more)...)
	if err != nil {
		return nil, core.Errorf(core.ServerUnavailable, "cannot use the server's address: %v", err)
	}
	return &Channel{ClientConn: conn, prefix: t.prefix, unreachable: unreachable}, nil
}

// NewStream is that of the connection, with the URL's prefix before the method's path.
func (c *Channel) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.ClientConn.NewStream(ctx, desc, c.prefix+method, opts...)
}

// Watch follows the channel's state until life ends.
func (c *Channel) Watch(life context.Context) {
	for {
		state := c.GetState()
		c.check()
		if !c.WaitForStateChange(life, state) {
			return
		}
	}
}

// BeginCall counts a call as under way until [Channel.EndCall].
func (c *Channel) BeginCall() { c.calls.Add(1) }

// EndCall undoes [Channel.BeginCall].
func (c *Channel) EndCall() {
	c.calls.Add(-1)
	c.check()
}

func (c *Channel) check() {
	if c.calls.Load() == 0 && c.GetState() == connectivity.TransientFailure {
		c.unreachable()
	}
}

// Unreachable returns the error for a call that could not be started.
func Unreachable(server fmt.Stringer, err error) *core.Error {
	e := core.Errorf(core.ServerUnavailable, "%v cannot be reached: %s", server, status.Convert(err).Message())
	if strings.Contains(e.Message, "server preface") { // something listens there
		e.Message += "; if it is a gRPC port with TLS, write grpcs://"
	}
	return e
}

// The size limits of gRPC have no code of their own. These are the words of its runtimes.
var (
	tooLarge  = regexp.MustCompile(`message.* (larger than|exceeds maximum size)`)
	onSending = regexp.MustCompile(`(?i)\bsen[dt]\b`)
)

// IsTooLarge reports whether a status says that a message passed a size limit, on either side.
func IsTooLarge(err error) bool {
	s := status.Convert(err)
	return s.Code() == codes.ResourceExhausted && tooLarge.MatchString(s.Message())
}

// IsReplyTooLarge reports whether the status of a request that has left says so of its reply.
func (t *GRPCTarget) IsReplyTooLarge(err error) bool {
	message := status.Convert(err).Message()
	return IsTooLarge(err) && (onSending.MatchString(message) || strings.HasSuffix(message, fmt.Sprintf(" %d)", t.MaxMessageBytes)))
}
