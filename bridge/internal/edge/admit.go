package edge

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
)

// maxTraceBytes bounds one trace header; W3C Baggage asks for no more.
const maxTraceBytes = 8192

var (
	authorization = named("Authorization")
	session       = named(waist.SessionHeader)
	traceHeaders  = []header{named("traceparent"), named("tracestate"), named("baggage")}
)

// Each front has one caller that stands for every plain anonymous request.
var (
	viaGRPC      = &waist.Caller{Front: "grpc"}
	viaTyped     = &waist.Caller{Front: "typed"}
	viaTransport = &waist.Caller{Front: "transport"}
	viaREST      = &waist.Caller{Front: "rest"}
	viaMCP       = &waist.Caller{Front: "mcp"}
)

// arrival is a request on either port.
type arrival struct {
	ctx  context.Context
	http *http.Request // nil for gRPC
}

func (a arrival) values(h header) []string {
	if a.http != nil {
		return a.http.Header[h.http]
	}
	return metadata.ValueFromIncomingContext(a.ctx, h.grpc)
}

func (a arrival) tls() *tls.ConnectionState {
	if a.http != nil {
		return a.http.TLS
	}
	if p, ok := peer.FromContext(a.ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			return &info.State
		}
	}
	return nil
}

// Admit is the bridge's [waist.Admit]. It returns the caller that ctx already
// carries, or else authenticates the gRPC request that ctx belongs to.
func (e *Edge) Admit(ctx context.Context) (*waist.Caller, error) {
	if caller := waist.CallerFrom(ctx); caller != nil {
		return caller, nil
	}
	front := viaGRPC
	switch method, _ := grpc.Method(ctx); {
	case strings.HasPrefix(method, "/mcpgrpc.tools."):
		front = viaTyped
	case strings.HasPrefix(method, "/mcpgrpc.v1.TransportService/"):
		front = viaTransport
	}
	return e.current.Load().admit(arrival{ctx: ctx}, front)
}

func (s *settings) admit(a arrival, front *waist.Caller) (*waist.Caller, error) {
	who, err := s.identify(a)
	if err != nil {
		return nil, err
	}
	var sessionID string
	if ids := a.values(session); len(ids) > 1 {
		return nil, waist.Errorf(waist.InvalidRequest, "the request has more than one %s", waist.SessionHeader)
	} else if len(ids) == 1 {
		sessionID = ids[0]
	}
	kept := s.keptHeaders(a, who)
	if who.principal == "" && sessionID == "" && kept == nil {
		return front, nil
	}
	return &waist.Caller{Principal: who.principal, Claims: who.claims, SessionID: sessionID, Header: kept, Front: front.Front}, nil
}

func (s *settings) keptHeaders(a arrival, who identity) (kept http.Header) {
	keep := func(h header, values []string) {
		if kept == nil {
			kept = http.Header{}
		}
		kept[h.http] = values
	}
	for _, h := range traceHeaders {
		if value := strings.Join(a.values(h), ","); value != "" && len(value) <= maxTraceBytes {
			keep(h, []string{value})
		}
	}
	for _, h := range s.forwarded {
		// An API key is the bridge's own secret: a server that got it could call the bridge.
		if values := a.values(h); len(values) > 0 && (h != authorization || !who.byKey) {
			keep(h, slices.Clone(values))
		}
	}
	return kept
}
