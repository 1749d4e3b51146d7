package convert_test

import (
	"fmt"
	"log"

	"github.com/mcp-grpc/mcp-grpc/bridge/convert"
	mcpgrpcv1 "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
)

func ExampleFromJSON() {
	var result mcpgrpcv1.CallToolResult
	err := convert.FromJSON([]byte(`{"content":[{"type":"text","text":"Done."}],"structuredContent":{"id":9007199254740993},"cost":2}`), &result)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.GetContent()[0].GetText().GetText())
	fmt.Println(result.GetStructuredContentJson())
	fmt.Println(result.GetExtra().AsMap())
	// Output:
	// Done.
	// {"id":9007199254740993}
	// map[cost:2]
}

func ExampleToJSON() {
	data, err := convert.ToJSON(&mcpgrpcv1.Tool{Name: "clock", Annotations: &mcpgrpcv1.ToolAnnotations{OpenWorldHint: new(false)}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", data)
	// Output: {"name":"clock","inputSchema":{"type":"object"},"annotations":{"openWorldHint":false}}
}

func ExampleToolsCapabilityFromJSON() {
	for _, data := range []string{`{"listChanged":true}`, `{"listChanged":false}`, `{}`, `{"listChanged":null}`, ``} {
		capability, err := convert.ToolsCapabilityFromJSON([]byte(data))
		if err != nil {
			log.Fatal(err)
		}
		back, _ := convert.ToolsCapabilityToJSON(capability)
		fmt.Printf("%v: %q\n", convert.ListChangedOf(capability), back)
	}
	// Output:
	// true: "{\"listChanged\":true}"
	// false: "{\"listChanged\":false}"
	// not stated: "{}"
	// not stated: "{}"
	// no tools: ""
}

func ExampleElicitResultFromJSON() {
	page := &mcpgrpcv1.ElicitRequest{Mode: &mcpgrpcv1.ElicitRequest_Url{Url: &mcpgrpcv1.ElicitUrl{Url: "https://example.com/pay"}}}
	result, err := convert.ElicitResultFromJSON([]byte(`{"action":"accept"}`), page)
	fmt.Println(convert.Accepted(result), convert.Declined(result), convert.Cancelled(result), err)

	// The same answer to a form lacks its content.
	_, err = convert.ElicitResultFromJSON([]byte(`{"action":"accept"}`), nil)
	fmt.Println(err)
	// Output:
	// true false false <nil>
	// convert ElicitResult: content: must be an object when a form is accepted; {} will do for a form with no required field
}

func ExampleElicitResultToJSON() {
	data, err := convert.ElicitResultToJSON(&mcpgrpcv1.ElicitResult{Action: mcpgrpcv1.ElicitAction_ELICIT_ACTION_DECLINE}, nil)
	fmt.Printf("%s %v\n", data, err)
	// Output: {"action":"decline"} <nil>
}
