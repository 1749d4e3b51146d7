// Package remote is the command's client side: the commands that talk to a running bridge.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/client"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// maxListedTools stops a list that never ends.
const maxListedTools = 100_000

// Bridge is the flags that say which bridge to talk to, and how.
type Bridge struct {
	addr, server, session string
	options               client.Options
	timeout               time.Duration
	json, noInput         bool
}

// Commands returns the commands that are clients of a bridge.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		toolsCommand(), callCommand(), watchCommand(), serversCommand(), resourcesCommand(), promptsCommand(),
		skillsCommand(), eventsCommand(), callsCommand(), tasksCommand(), sessionsCommand(), usersCommand(),
	}
}

// At returns the bridge at an address, for a command that has flags of its own.
func At(addr string, tls config.ClientTLS) *Bridge {
	return &Bridge{addr: addr, options: client.Options{CAFile: tls.CAFile, CertFile: tls.CertFile, KeyFile: tls.KeyFile}}
}

// Servers returns the names of the bridge's servers, and the token that they were listed with, if any.
func (r *Bridge) Servers(ctx context.Context) (names []string, token string, err error) {
	err = r.withConn(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		list, err := pb.NewServerServiceClient(conn).ListServers(ctx, &pb.ListServersRequest{})
		for _, server := range list.GetServers() {
			names = append(names, server.GetName())
		}
		if token = r.options.Token; err == nil && token == "" {
			token, err = storedLogin{r.LoginConfig(config.OAuth{})}.token(ctx)
		}
		return err
	})
	return names, token, err
}

func addFlags(cmd *cobra.Command) *Bridge {
	r, f := new(Bridge), cmd.Flags()
	f.SortFlags = false
	f.StringVar(&r.addr, "addr", "", "use the bridge at `ADDR`; grpcs://ADDR for TLS, or unix:///PATH (default $MCP_GRPC_ADDR, or 127.0.0.1:50051)")
	f.StringVarP(&r.server, "server", "s", "", "use only the server with this `NAME`")
	f.BoolVar(&r.json, "json", false, "print JSON")
	f.DurationVar(&r.timeout, "timeout", 0, "give up after this `TIME`, such as 30s")
	f.StringVar(&r.session, "session", "", "run in the session with this `ID`")
	f.StringVar(&r.options.Token, "token", "", "present this API key or JWT (default $MCP_GRPC_API_KEY)")
	f.StringVar(&r.options.CAFile, "ca-file", "", "use TLS, and trust the CAs in `FILE`")
	f.StringVar(&r.options.CertFile, "cert-file", "", "use TLS, and show the client certificate in `FILE`")
	f.StringVar(&r.options.KeyFile, "key-file", "", "read that certificate's key from `FILE`")
	_ = cmd.RegisterFlagCompletionFunc("server", r.completeServer) // fails only for an unknown flag
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = exit.NoArgs
	return r
}

// withConn connects, runs work, and gives its error an exit status.
func (r *Bridge) withConn(interrupt context.Context, work func(context.Context, *grpc.ClientConn) error) error {
	if r.timeout < 0 {
		return exit.With(exit.Usage, errors.New("--timeout is negative"))
	}
	r.addr = cmp.Or(r.addr, strings.TrimSpace(os.Getenv("MCP_GRPC_ADDR")), "127.0.0.1:50051")
	r.options.Token = strings.TrimSpace(cmp.Or(r.options.Token, os.Getenv("MCP_GRPC_API_KEY")))
	var more []grpc.DialOption
	if r.options.Token == "" {
		more = append(more, grpc.WithPerRPCCredentials(storedLogin{r.LoginConfig(config.OAuth{})}))
	}
	conn, err := client.Dial(r.addr, r.options, more...)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	defer conn.Close()
	ctx := interrupt
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	if r.session != "" {
		ctx = client.WithSession(ctx, r.session)
	}
	return exit.OrInterrupted(interrupt, r.explain(work(ctx, conn)))
}

// explain turns a gRPC status into a message and an exit status.
func (r *Bridge) explain(err error) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	code, text, detail := exit.Failed, s.Message(), client.ErrorOf(err)
	if detail != nil {
		text = cmp.Or(detail.GetMessage(), text) // gRPC wraps the status of a request that it has retried
	}
	switch s.Code() {
	case codes.InvalidArgument:
		code = exit.Usage
	case codes.NotFound:
		code = exit.NotFound
	case codes.Unavailable:
		if code = exit.Unreachable; detail == nil {
			causes := strings.Split(text, "desc = ") // gRPC wraps the cause several times
			text = strings.Trim(causes[len(causes)-1], `"`)
			advice := "Start one with `mcp-grpc serve`, or name its gRPC port with --addr."
			if strings.Contains(text, "server preface") { // something listens there
				advice = "If that is a bridge's gRPC port and it uses TLS, write --addr grpcs://HOST:PORT, or give --ca-file."
			}
			text = fmt.Sprintf("no connection to a bridge at %s: %s\n%s", r.addr, text, advice)
		}
	case codes.Unauthenticated:
		code, text = exit.Denied, text+"\nSet MCP_GRPC_API_KEY, or give --cert-file, or sign in with: mcp-grpc login --addr "+r.addr
	case codes.PermissionDenied:
		code = exit.Denied
	case codes.DeadlineExceeded:
		if code = exit.Timeout; r.timeout > 0 {
			text = fmt.Sprintf("no answer within %s", r.timeout)
		}
	}
	for _, v := range detail.GetViolations() {
		if !strings.Contains(text, v.GetDescription()) {
			text += "\n  " + v.GetField() + ": " + v.GetDescription()
		}
	}
	if id := detail.GetRequestId(); id != "" {
		text += "\nrequest id: " + id
	}
	return exit.With(code, errors.New(text))
}

// requestContext is the same for lists and calls, since a server may list other tools to a
// caller that takes questions.
func (r *Bridge) requestContext() *pb.RequestContext {
	c := &pb.RequestContext{
		JsonOnly: true, ClientInfo: &pb.Implementation{Name: "mcp-grpc", Version: bridge.Version()}, Capabilities: &pb.ClientCapabilities{},
	}
	if !r.noInput {
		c.Capabilities.Elicitation = &pb.ElicitationCapability{Form: &structpb.Struct{}, Url: &structpb.Struct{}}
	}
	return c
}

// list returns all pages as one.
func (r *Bridge) list(ctx context.Context, conn *grpc.ClientConn) (*pb.ListToolsResponse, error) {
	all, missing := new(pb.ListToolsResponse), map[string]bool{}
	req := &pb.ListToolsRequest{Server: r.server, Context: r.requestContext()}
	for pages := 0; pages < maxListedTools && len(all.Tools) <= maxListedTools; pages++ {
		page, err := pb.NewToolServiceClient(conn).ListTools(ctx, req)
		if err != nil {
			return nil, err
		}
		all.Tools, all.Revision = append(all.Tools, page.GetTools()...), cmp.Or(all.Revision, page.GetRevision())
		for _, m := range page.GetMissingServers() {
			if !missing[m.GetServer()] {
				missing[m.GetServer()], all.MissingServers = true, append(all.MissingServers, m)
			}
		}
		if req.Cursor = page.NextCursor; page.GetNextCursor() == "" {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the list is longer than %d tools or pages; name a server with --server", maxListedTools)
}

func missingText(noun string, m *pb.MissingServer) string {
	return console.OneLine(fmt.Sprintf("the %ss of %q are missing: %s", noun, m.GetServer(), m.GetError().GetMessage()))
}
