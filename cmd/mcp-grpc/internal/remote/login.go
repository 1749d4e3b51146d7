package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/socket"
)

// LoginName names the one server of [Bridge.LoginConfig].
const LoginName = "bridge"

// loginURL returns the URL under which the bridge's tokens are kept. A token for TLS is so never sent without.
func (r *Bridge) loginURL() *url.URL {
	host, _ := strings.CutPrefix(strings.TrimSuffix(r.addr, "/"), "grpc://")
	host, secure := strings.CutPrefix(host, "grpcs://")
	u, port := &url.URL{Scheme: "grpc", Host: host}, "50051"
	if secure || r.options.CAFile+r.options.CertFile != "" {
		u.Scheme, port = "grpcs", "443"
	}
	if strings.Contains(host, "/") { // another kind of gRPC target
		u.Host, u.Path = "localhost", "/"+host
	}
	u.Host = net.JoinHostPort(cmp.Or(strings.ToLower(u.Hostname()), "localhost"), cmp.Or(u.Port(), port))
	return u
}

// LoginConfig describes the bridge as a server to sign in to.
func (r *Bridge) LoginConfig(oauth config.OAuth) bridge.Config {
	server := config.Server{URL: r.loginURL().String(), OAuth: oauth}
	server.TLS = config.ClientTLS{CAFile: r.options.CAFile, CertFile: r.options.CertFile, KeyFile: r.options.KeyFile}
	return bridge.Config{
		Servers:  map[string]config.Server{LoginName: server},
		StateDir: strings.TrimSpace(os.Getenv("MCP_GRPC_STATE_DIR")),
	}
}

// AskIssuer returns how to sign in to the bridge. Any address could name another bridge's issuer to get
// tokens for that one, so an issuer on another host must be confirmed.
func (r *Bridge) AskIssuer(ctx context.Context, confirmed string) (oauth config.OAuth, err error) {
	r.options.Token = "none" // so that an address which would send the real one in plain text is refused now
	err = r.withConn(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := pb.NewUserServiceClient(conn).GetIssuer(ctx, &pb.GetIssuerRequest{})
		if status.Code(err) == codes.Unimplemented || err == nil && response.GetIssuer() == "" {
			return errors.New("this bridge signs nobody in, since it has no auth.oidc; set MCP_GRPC_API_KEY")
		}
		oauth = config.OAuth{Grant: config.GrantAuthorizationCode, Issuer: response.GetIssuer(), Resource: response.GetIssuer()}
		return err
	})
	if err != nil {
		return oauth, err
	}
	issuer, err := url.Parse(oauth.Issuer)
	if err != nil {
		return oauth, fmt.Errorf("the bridge's issuer is no URL: %w", err)
	}
	confirmed = strings.TrimRight(confirmed, "/")
	if confirmed != oauth.Issuer && (confirmed != "" || !r.isLocalOr(issuer.Hostname())) {
		return oauth, fmt.Errorf("the bridge at %s has people sign in at %.200q; if you trust it with that sign-in, give that as --issuer", r.addr, oauth.Issuer)
	}
	return oauth, nil
}

// isLocalOr reports whether the bridge is on this machine, or on a host.
func (r *Bridge) isLocalOr(host string) bool {
	u := r.loginURL()
	if u.Path != "" {
		return socket.IsAddress(r.addr)
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), host) || u.Hostname() == "localhost" || ip.IsLoopback()
}

// storedLogin sends the token of login --addr with each request, so that a long command outlasts it.
type storedLogin struct{ config bridge.Config }

// token returns "" if nobody has signed in.
func (s storedLogin) token(ctx context.Context) (string, error) {
	if valid := s.config.Validate() == nil; !valid { // nor could they have; dialling says what is wrong
		return "", nil
	}
	return bridge.Token(ctx, s.config, LoginName)
}

func (s storedLogin) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := s.token(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	if token == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (storedLogin) RequireTransportSecurity() bool { return false }
