package client

import (
	"encoding/json"
	"reflect"

	"google.golang.org/protobuf/types/known/structpb"

	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

// maxSafeInteger is the last integer up to which doubles hold them all.
const maxSafeInteger = 1<<53 - 1

// Submit returns the answer that fills in a form. Values are strings, numbers, booleans and
// lists of strings. With an integer that a double would round, or a [json.Number], the
// answer has the content as ExactJson too.
func Submit(values map[string]any) (*mcpgrpcv1.InputResponse, error) {
	plain := make(map[string]any, len(values))
	mayRound := false
	for name, value := range values {
		plain[name] = value
		switch value := value.(type) {
		case []string: // structpb takes only []any
			list := make([]any, len(value))
			for i, text := range value {
				list[i] = text
			}
			plain[name] = list
		case int, int64:
			n := reflect.ValueOf(value).Int()
			mayRound = mayRound || n > maxSafeInteger || n < -maxSafeInteger
		case uint, uint64:
			mayRound = mayRound || reflect.ValueOf(value).Uint() > maxSafeInteger
		case json.Number:
			mayRound = true
		}
	}
	content, err := structpb.NewStruct(plain)
	if err != nil {
		return nil, err
	}
	answer := elicitResponse(mcpgrpcv1.ElicitAction_ELICIT_ACTION_ACCEPT)
	answer.GetElicit().Content = content
	if mayRound {
		exact, err := json.Marshal(map[string]any{"content": plain})
		if err != nil {
			return nil, err
		}
		answer.GetElicit().ExactJson = string(exact)
	}
	return answer, nil
}

// Visit returns the answer of a user who agrees to visit a link.
func Visit() *mcpgrpcv1.InputResponse {
	return elicitResponse(mcpgrpcv1.ElicitAction_ELICIT_ACTION_ACCEPT)
}

// Decline returns the answer of a user who says no to a form or a link.
func Decline() *mcpgrpcv1.InputResponse {
	return elicitResponse(mcpgrpcv1.ElicitAction_ELICIT_ACTION_DECLINE)
}

// Dismiss returns the answer of a user who closes a form or a link without choosing: MCP's "cancel".
func Dismiss() *mcpgrpcv1.InputResponse {
	return elicitResponse(mcpgrpcv1.ElicitAction_ELICIT_ACTION_CANCEL)
}

func elicitResponse(action mcpgrpcv1.ElicitAction) *mcpgrpcv1.InputResponse {
	return &mcpgrpcv1.InputResponse{Kind: &mcpgrpcv1.InputResponse_Elicit{Elicit: &mcpgrpcv1.ElicitResult{Action: action}}}
}
