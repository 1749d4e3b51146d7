package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func serversCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "servers", Short: "List the servers of a running bridge, with their health"}
	r := addFlags(cmd)
	cmd.RunE = r.runs(func(ctx context.Context, conn *grpc.ClientConn, _ []string) error {
		list, err := pb.NewServerServiceClient(conn).ListServers(ctx, &pb.ListServersRequest{Server: r.server})
		if err != nil {
			return err
		}
		rows := [][]string{{"SERVER", "STATE", "TRANSPORT", "REVISION", "RESTARTS", "ERROR"}}
		for _, s := range list.GetServers() {
			rows = append(rows, []string{
				s.GetName(), word(s.GetState(), "SERVER_STATE_"), word(s.GetTransport(), "SERVER_TRANSPORT_"),
				s.GetProtocolVersion(), strconv.Itoa(int(s.GetRestarts())), s.GetError(),
			})
		}
		return r.show(cmd.OutOrStdout(), list, rows)
	})
	return cmd
}

type page interface {
	proto.Message
	GetNextCursor() string
	GetMissingServers() []*pb.MissingServer
}

// allPages merges the pages of a list, and warns of each server that it lacks.
func allPages[P page](cmd *cobra.Command, get func(cursor *string) (P, error)) (P, error) {
	all, err := get(nil)
	for last, pages, size := all, 1, 0; err == nil && last.GetNextCursor() != ""; pages++ {
		if size += proto.Size(last); pages == maxListedTools || size > maxArgumentBytes {
			return all, fmt.Errorf("the list is longer than %d pages or 64 MiB; name a server with --server", maxListedTools)
		}
		if last, err = get(new(last.GetNextCursor())); err == nil {
			proto.Merge(all, last)
		}
	}
	if err != nil {
		return all, err
	}
	m := all.ProtoReflect()
	m.Clear(m.Descriptor().Fields().ByName("next_cursor"))
	var warned []string
	for _, missing := range all.GetMissingServers() {
		if !slices.Contains(warned, missing.GetServer()) {
			warned = append(warned, missing.GetServer())
			cmd.PrintErrln(console.OneLine(fmt.Sprintf("warning: %q gave no list: %s", missing.GetServer(), missing.GetError().GetMessage())))
		}
	}
	return all, nil
}

// addReading adds the flags of a command that prints content, and takes no questions.
func addReading(cmd *cobra.Command) *toolCall {
	c := &toolCall{Bridge: addFlags(cmd)}
	c.noInput = true
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { c.attach(cmd) }
	return c
}

// printBlocks prints blocks, or with --json the result that they come from, as MCP writes it.
func (c *toolCall) printBlocks(name string, result proto.Message, blocks []*pb.ContentBlock) error {
	if !result.ProtoReflect().IsValid() {
		return fmt.Errorf("the server sent a kind of result for %q that this command cannot show", name)
	}
	if c.json {
		text, err := convert.ToJSON(result)
		if err != nil {
			return err
		}
		return console.PrintJSON(c.out, json.RawMessage(text), "  ")
	}
	for _, block := range blocks {
		if err := c.printBlock(name, block); err != nil {
			return err
		}
	}
	return nil
}

func resourcesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resources [URI]", Short: "List the resources and templates of a running bridge, or read one"}
	c := addReading(cmd)
	cmd.Args = atMostOne
	cmd.RunE = c.runs(func(ctx context.Context, conn *grpc.ClientConn, args []string) error {
		service := pb.NewResourceServiceClient(conn)
		if len(args) == 1 {
			req := &pb.ReadResourceRequest{Server: c.server, Uri: args[0], Context: c.requestContext()}
			req.Context.Merged = c.server == "" // which finds its owner
			read, err := service.ReadResource(ctx, req)
			if err != nil {
				return err
			}
			var blocks []*pb.ContentBlock
			for _, contents := range read.GetResult().GetContents() {
				blocks = append(blocks, &pb.ContentBlock{Kind: &pb.ContentBlock_Resource{Resource: &pb.EmbeddedResource{Resource: contents}}})
			}
			return c.printBlocks("resource", read.GetResult(), blocks)
		}
		list, err := allPages(cmd, func(cursor *string) (*pb.ListResourcesResponse, error) {
			return service.ListResources(ctx, &pb.ListResourcesRequest{Server: c.server, Cursor: cursor, Context: c.requestContext()})
		})
		if err != nil {
			return err
		}
		templates, err := allPages(cmd, func(cursor *string) (*pb.ListResourceTemplatesResponse, error) {
			return service.ListResourceTemplates(ctx, &pb.ListResourceTemplatesRequest{Server: c.server, Cursor: cursor, Context: c.requestContext()})
		})
		if err != nil && status.Code(err) != codes.Unimplemented { // a server need have no templates
			return err
		}
		return c.printResources(list, templates.GetResourceTemplates())
	})
	return cmd
}

func (c *toolCall) printResources(list *pb.ListResourcesResponse, templates []*pb.ResourceTemplate) error {
	if c.json {
		resources, err := itemsJSON(list.GetResources())
		if err != nil {
			return err
		}
		patterns, err := itemsJSON(templates)
		if err != nil {
			return err
		}
		return console.PrintJSON(c.out, map[string]any{"resources": resources, "resourceTemplates": patterns, "missingServers": missingJSON(list.GetMissingServers())}, "  ")
	}
	rows := [][]string{{"SERVER", "URI", "NAME", "TYPE", "DESCRIPTION"}}
	for _, r := range list.GetResources() {
		rows = append(rows, []string{r.GetServer(), r.GetUri(), r.GetName(), r.GetMimeType(), shorten(r.GetDescription(), descriptionWidth)})
	}
	for _, r := range templates {
		rows = append(rows, []string{r.GetServer(), r.GetUriTemplate(), r.GetName(), r.GetMimeType(), shorten(r.GetDescription(), descriptionWidth)})
	}
	return printTable(c.out, rows)
}

func promptsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "prompts [NAME [key=value]…]", Short: "List the prompts of a running bridge, or get one"}
	c := addReading(cmd)
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = c.runs(func(ctx context.Context, conn *grpc.ClientConn, args []string) error {
		service := pb.NewPromptServiceClient(conn)
		if len(args) > 0 {
			return c.getPrompt(ctx, service, args[0], args[1:])
		}
		list, err := allPages(cmd, func(cursor *string) (*pb.ListPromptsResponse, error) {
			return service.ListPrompts(ctx, &pb.ListPromptsRequest{Server: c.server, Cursor: cursor, Context: c.requestContext()})
		})
		if err != nil {
			return err
		}
		if c.json {
			return printList(c.out, "prompts", list.GetPrompts(), list.GetMissingServers())
		}
		rows := [][]string{{"SERVER", "PROMPT", "ARGUMENTS", "DESCRIPTION"}}
		for _, p := range list.GetPrompts() {
			var keys []string
			for _, argument := range p.GetArguments() {
				if argument.GetRequired() {
					keys = append(keys, argument.GetName())
				} else {
					keys = append(keys, "["+argument.GetName()+"]")
				}
			}
			rows = append(rows, []string{p.GetServer(), p.GetName(), strings.Join(keys, " "), shorten(p.GetDescription(), descriptionWidth)})
		}
		return printTable(c.out, rows)
	})
	return cmd
}

func (c *toolCall) getPrompt(ctx context.Context, service pb.PromptServiceClient, name string, words []string) error {
	req := &pb.GetPromptRequest{Server: c.server, Name: name, Arguments: map[string]string{}, Context: c.requestContext()}
	for _, pair := range words {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return exit.With(exit.Usage, fmt.Errorf("write %q as key=value", pair))
		}
		req.Arguments[key] = value
	}
	got, err := service.GetPrompt(ctx, req)
	if err != nil {
		return err
	}
	var blocks []*pb.ContentBlock
	for _, message := range got.GetResult().GetMessages() {
		role := &pb.TextContent{Text: "[" + word(message.GetRole(), "ROLE_") + "]"}
		blocks = append(blocks, &pb.ContentBlock{Kind: &pb.ContentBlock_Text{Text: role}}, message.GetContent())
	}
	return c.printBlocks(name, got.GetResult(), blocks)
}
