package explorer

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
	"github.com/mcp-grpc/mcp-grpc/gen/openapi"
)

// This file describes /v1. It starts from what grpc-gateway generates, which is OpenAPI 2.0,
// and corrects that to what package rest sends.

var generated = sync.OnceValue(func() rawjson.Value {
	return rawjson.Canonical(rawjson.Value(strings.ReplaceAll(openapi.V2, `"#/definitions/`, `"`+schemas)))
})

var gatewayDocument = sync.OnceValue(func() [][]byte {
	paths := generated().Get("paths").Object()
	for i, path := range paths {
		methods := path.Value.Object()
		for j, method := range methods {
			methods[j].Value = convertOperation(method.Value)
		}
		paths[i].Value = methods.JSON()
	}
	routes := paths.JSON()
	tags := slices.DeleteFunc(slices.Collect(generated().Get("tags").Elements()), func(tag rawjson.Value) bool {
		return !bytes.Contains(routes, rawjson.Array(tag.Get("name"))) // a service with no route
	})
	return document{info: generated().Get("info"), tags: rawjson.Array(tags...), paths: paths, schemas: contractSchemas(routes)}.pieces()
})

var schemaReference = regexp.MustCompile(`"` + schemas + `(\w+)"`)

// contractSchemas returns the schemas of the messages that user refers to, directly or not, and of Error.
func contractSchemas(user rawjson.Value) (found rawjson.Object) {
	definitions := generated().Get("definitions").Object().Without("Status")
	for queue := []rawjson.Value{user, reference(schemas + "Error")}; len(queue) > 0; queue = queue[1:] {
		for _, match := range schemaReference.FindAllSubmatch(queue[0], -1) {
			if name := string(match[1]); found.Get(name) == nil && definitions.Get(name) != nil {
				converted := convertSchema(definitions.Get(name))
				found = append(found, rawjson.M(name, converted))
				queue = append(queue, converted)
			}
		}
	}
	slices.SortFunc(found, func(a, b rawjson.Member) int { return strings.Compare(a.Name, b.Name) })
	return found
}

func convertSchema(schema rawjson.Value) rawjson.Value {
	if !schema.IsObject() {
		return schema
	}
	s := schema.Object().Without("default") // an enum's, which is never sent
	switch {
	case s.Get("$ref") != nil:
		return s.Without("type").JSON()
	case s.Get("properties") != nil:
		s = s.With("properties", convertProperties(s.Get("properties").Object()))
	case s.Get("items") != nil:
		s = s.With("items", convertSchema(s.Get("items")))
	case s.Get("type").Is("object") && s.Get("additionalProperties") == nil: // a Struct
		s = s.With("additionalProperties", rawjson.True)
	case s.Get("format").Is("byte"):
		s = s.Without("format").With("contentEncoding", rawjson.String("base64"))
	}
	return s.JSON()
}

// convertProperties leaves out the twins: over REST the plain fields are exact, and no reply has one.
func convertProperties(all rawjson.Object) rawjson.Value {
	plain := rawjson.Object{}
	for _, property := range all {
		if name, isTwin := strings.CutSuffix(property.Name, "Json"); !isTwin || all.Get(name) == nil {
			plain = append(plain, rawjson.M(property.Name, convertSchema(property.Value)))
		}
	}
	return plain.JSON()
}

func convertOperation(operation rawjson.Value) rawjson.Value {
	converted := operation.Object().Without("parameters", "responses")
	var parameters []rawjson.Value
	for parameter := range operation.Get("parameters").Elements() {
		if parameter.Get("in").Is("body") {
			converted = append(converted, requestBody(convertSchema(parameter.Get("schema"))))
		} else {
			parameters = append(parameters, convertParameter(parameter.Object()))
		}
	}
	callsTool := strings.HasPrefix(operation.Get("operationId").Text(), "ToolService_CallTool")
	parameters = append(parameters, headerParameters(callsTool)...)
	ok := convertResponse(operation.Get("responses", "200", "schema"))
	return append(converted, rawjson.M("parameters", rawjson.Array(parameters...)), responses(ok)).JSON()
}

// convertParameter moves what describes the value into a schema. A list repeats its name, as is the default.
func convertParameter(parameter rawjson.Object) rawjson.Value {
	schema := parameter.Without("name", "in", "description", "required", "collectionFormat").JSON()
	return rawjson.Obj(
		rawjson.M("name", parameter.Get("name")),
		rawjson.M("in", parameter.Get("in")),
		rawjson.M("description", parameter.Get("description")),
		rawjson.M("required", parameter.Get("required")),
		rawjson.M("schema", convertSchema(schema)))
}

func convertResponse(schema rawjson.Value) rawjson.Value {
	if schema.Get("$ref") != nil {
		return response("The reply.", jsonContent(schema))
	}
	message := object("schema", convertSchema(schema))
	formats := rawjson.Obj(rawjson.M("application/x-ndjson", message), rawjson.M("text/event-stream", message))
	return response("A stream. The schema is that of each line, or of each event's data. An error is the last.", rawjson.M("content", formats))
}
