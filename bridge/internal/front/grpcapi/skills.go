package grpcapi

import (
	"context"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/mcp"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func (s *service) ListSkills(ctx context.Context, m *pb.ListSkillsRequest) (*pb.ListSkillsResponse, error) {
	response, list, err := page[pb.ListSkillsResponse](ctx, s, mcp.ListSkills, m)
	if err == nil {
		response.Skills, response.MissingServers = items[pb.Skill](s.reader(m), list.Items), missing(list.Missing)
	}
	return response, err
}

func (s *service) GetSkill(ctx context.Context, m *pb.GetSkillRequest) (*pb.GetSkillResponse, error) {
	return unary[pb.GetSkillResponse](ctx, s, mcp.GetSkill, m)
}

func (s *service) ReadDirectory(ctx context.Context, m *pb.ReadDirectoryRequest) (*pb.ReadDirectoryResponse, error) {
	return unary[pb.ReadDirectoryResponse](ctx, s, mcp.ReadDirectory, m)
}
