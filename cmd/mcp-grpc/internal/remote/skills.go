package remote

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/console"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func skillsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skills [URI]",
		Short: "List the skills of a running bridge, or the files of one",
		Long:  "List the skills of a running bridge, or the files of one. Read a file with `mcp-grpc resources --server NAME URI`.",
	}
	c := addReading(cmd)
	cmd.Args = atMostOne
	cmd.RunE = c.runs(func(ctx context.Context, conn *grpc.ClientConn, args []string) error {
		service := pb.NewSkillServiceClient(conn)
		if len(args) == 1 && c.server != "" {
			return c.showSkill(ctx, service, c.server, args[0])
		}
		list, err := allPages(cmd, func(cursor *string) (*pb.ListSkillsResponse, error) {
			return service.ListSkills(ctx, &pb.ListSkillsRequest{Server: c.server, Cursor: cursor, Context: c.requestContext()})
		})
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return c.printSkills(list)
		}
		listed, err := findItem("skill", list.GetSkills(), (*pb.Skill).GetUri, args[0])
		if err != nil {
			return err
		}
		return c.showSkill(ctx, service, listed.GetServer(), args[0]) // one that is not listed may still exist
	})
	return cmd
}

func (c *toolCall) printSkills(list *pb.ListSkillsResponse) error {
	if c.json {
		return printList(c.out, "skills", list.GetSkills(), list.GetMissingServers())
	}
	rows := [][]string{{"SERVER", "SKILL", "URI", "FILES", "DESCRIPTION"}}
	for _, s := range list.GetSkills() {
		files := strconv.Itoa(len(s.GetResources()))
		if s.GetDynamic() {
			files = "dynamic"
		}
		about := s.GetFrontmatter()
		rows = append(rows, []string{s.GetServer(), about.GetName(), s.GetUri(), files, shorten(about.GetDescription(), descriptionWidth)})
	}
	return printTable(c.out, rows)
}

func (c *toolCall) showSkill(ctx context.Context, service pb.SkillServiceClient, server, uri string) error {
	got, err := service.GetSkill(ctx, &pb.GetSkillRequest{Server: server, Uri: uri, Context: c.requestContext()})
	if err != nil {
		return err
	}
	skill := got.GetSkill()
	if c.json || skill == nil {
		return c.printBlocks(uri, skill, nil)
	}
	rows := [][]string{{"URI", "BYTES", "DIGEST"}}
	for _, file := range skill.GetResources() {
		rows = append(rows, []string{file.GetUri(), strconv.FormatInt(file.GetSize(), 10), file.GetDigest()})
	}
	if skill.GetDynamic() {
		rows = append(rows, []string{skill.GetUri(), "", "dynamic"})
	}
	about := skill.GetFrontmatter()
	if err := printText(c.out, console.OneLine(cmp.Or(about.GetName(), uri)+": "+about.GetDescription())); err != nil {
		return err
	}
	return printTable(c.out, rows)
}
