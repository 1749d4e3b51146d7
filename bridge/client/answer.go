package client

import (
	"google.golang.org/protobuf/types/known/structpb"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// Submit returns the answer that fills in a form. Values are strings, numbers, booleans and
// lists of strings.
func Submit(values map[string]any) (*mcpgrpcv1.InputResponse, error) {
	plain := make(map[string]any, len(values))
	for name, value := range values {
		if texts, ok := value.([]string); ok { // structpb takes only []any
			list := make([]any, len(texts))
			for i, text := range texts {
				list[i] = text
			}
			value = list
		}
		plain[name] = value
	}
	content, err := structpb.NewStruct(plain)
	if err != nil {
		return nil, err
	}
	answer := elicited(mcpgrpcv1.ElicitAction_ELICIT_ACTION_ACCEPT)
	answer.GetElicit().Content = content
	return answer, nil
}

// Visit returns the answer of a user who agrees to visit a link.
func Visit() *mcpgrpcv1.InputResponse { return elicited(mcpgrpcv1.ElicitAction_ELICIT_ACTION_ACCEPT) }

// Decline returns the answer of a user who says no to a form or a link.
func Decline() *mcpgrpcv1.InputResponse {
	return elicited(mcpgrpcv1.ElicitAction_ELICIT_ACTION_DECLINE)
}

// Dismiss returns the answer of a user who closes a form or a link without choosing: MCP's "cancel".
func Dismiss() *mcpgrpcv1.InputResponse { return elicited(mcpgrpcv1.ElicitAction_ELICIT_ACTION_CANCEL) }

func elicited(action mcpgrpcv1.ElicitAction) *mcpgrpcv1.InputResponse {
	return &mcpgrpcv1.InputResponse{Kind: &mcpgrpcv1.InputResponse_Elicit{Elicit: &mcpgrpcv1.ElicitResult{Action: action}}}
}
