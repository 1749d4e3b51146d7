// Package rest serves the contract as REST under /v1. The routes are grpc-gateway's;
// the services behind them are called in process, with no serialising in between.
package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	gateway "github.com/mcp-grpc/mcp-grpc/gen/gateway/mcpgrpc/v1"
	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/httpio"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/codec/rpcerr"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// Front is an [http.Handler] for the services that are registered on it. Register
// them all before it serves.
type Front struct {
	mux          *runtime.ServeMux
	conn         conn
	maxBodyBytes int
}

// New returns a Front with no services yet.
func New(maxBodyBytes int) (*Front, error) {
	if maxBodyBytes <= 0 {
		return nil, fmt.Errorf("the limit on a body must be positive, not %d", maxBodyBytes)
	}
	f := &Front{conn: conn{}, maxBodyBytes: maxBodyBytes}
	f.mux = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithWriteContentLength(),
		runtime.WithMiddlewares(f.prepare),
		runtime.WithErrorHandler(writeError),
		runtime.WithRoutingErrorHandler(writeRoutingError),
	)
	ctx := context.Background()
	return f, errors.Join(
		gateway.RegisterServerServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewServerServiceClient(f.conn)),
		gateway.RegisterResourceServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewResourceServiceClient(f.conn)),
		gateway.RegisterPromptServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewPromptServiceClient(f.conn)),
		gateway.RegisterCompletionServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewCompletionServiceClient(f.conn)),
		gateway.RegisterTaskServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewTaskServiceClient(f.conn)),
		gateway.RegisterSessionServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewSessionServiceClient(f.conn)),
		gateway.RegisterSubscriptionServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewSubscriptionServiceClient(f.conn)),
		// The gateway tries the last routes first.
		gateway.RegisterToolServiceHandlerClient(ctx, f.mux, mcpgrpcv1.NewToolServiceClient(f.conn)),
	)
}

// RegisterService makes Front a [grpc.ServiceRegistrar].
func (f *Front) RegisterService(desc *grpc.ServiceDesc, impl any) {
	for _, m := range desc.Methods {
		f.conn["/"+desc.ServiceName+"/"+m.MethodName] = method{impl: impl, unary: m.Handler}
	}
	for _, s := range desc.Streams {
		f.conn["/"+desc.ServiceName+"/"+s.StreamName] = method{impl: impl, stream: s.Handler}
	}
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	f.mux.ServeHTTP(w, r)
}

// exchange is one HTTP request. The gateway's generated code sees little of it,
// since it would drop what it does not know; the rest travels in the context.
type exchange struct {
	w       http.ResponseWriter
	request *http.Request
	path    map[string]string
	body    rawjson.Value
	// bodyRead says that the route has a body.
	bodyRead bool
	// err is what is wrong with the body. The gateway would keep only its text.
	err error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// Read and Close let an exchange stand in for the body, which is how it reaches the decoder.
func (*exchange) Read([]byte) (int, error) { return 0, io.EOF }
func (*exchange) Close() error             { return nil }

// prepare runs once a route has matched.
func (f *Front) prepare(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		if r.Method != http.MethodPost && endsInVerb(httpio.Path(r), r.Method) {
			writeRoutingError(r.Context(), nil, nil, w, r, http.StatusMethodNotAllowed)
			return
		}
		ctx, cancel, err := httpio.Context(r)
		if err != nil {
			rpcerr.WriteHTTP(w, err)
			return
		}
		defer cancel()
		x := &exchange{w: w, request: r, path: path}
		if x.body, err = httpio.ReadObject(r, f.maxBodyBytes); err != nil {
			rpcerr.WriteHTTP(w, err)
			return
		}
		// The caller is in the context, so no header needs to become metadata.
		bare := &http.Request{Method: r.Method, Body: x}
		next(httpio.Writer{ResponseWriter: w}, bare.WithContext(context.WithValue(ctx, exchangeKey{}, x)), path)
	}
}

// endsInVerb reports whether a path ends in the verb of a route with another HTTP method. The
// gateway would take that for part of a name or an id.
func endsInVerb(path, method string) bool {
	switch path[strings.LastIndexByte(path, ':')+1:] {
	case "call", "stream", "update", "cancel":
		return true
	case "watch":
		return method != http.MethodGet
	}
	return false
}

func writeError(ctx context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
	x := exchangeOf(ctx)
	switch {
	case errors.Is(err, errStreamed):
		return
	case x == nil: // the path did not unescape
		err = core.Errorf(core.InvalidRequest, "%v", err)
	case x.err != nil:
		err = x.err
	}
	rpcerr.WriteHTTP(w, err)
}

func writeRoutingError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, status int) {
	hint := "a slash in a name is %2F"
	if status == http.StatusMethodNotAllowed {
		if hint = "that path takes another HTTP method"; strings.Contains(r.URL.Path, "/tools") {
			hint += "; a tool is called by POST …/tools/{name}:call"
		}
	}
	rpcerr.WriteHTTP(w, core.Errorf(core.RouteNotFound, "there is no route %.20s %.200q (%s); /docs lists the routes", r.Method, httpio.Path(r), hint))
}
