package explorer

import (
	_ "embed"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// This file has what the two OpenAPI 3.1 documents share: headers, statuses and errors.

//go:embed components.json
var sharedComponents []byte

const schemas = "#/components/schemas/"

// document is the parts of an OpenAPI document that are its own.
type document struct {
	info, tags     rawjson.Value
	paths, schemas rawjson.Object
	// parts have more paths and schemas.
	parts []part
	// unprocessable is the response with status 422, if that is not only an error.
	unprocessable rawjson.Value
}

// part is the text of some members of a document's paths and schemas.
type part struct{ paths, schemas []byte }

func newPart(paths, schemas rawjson.Object) part { return part{members(paths), members(schemas)} }

// members returns an object's text without its braces.
func members(o rawjson.Object) []byte {
	text := o.JSON()
	return text[1 : len(text)-1]
}

// pieces returns the document's text in pieces, so that no part is copied.
func (d document) pieces() [][]byte {
	shared := rawjson.Canonical(sharedComponents).Object()
	all := slices.Concat(shared.Get("schemas").Object(), rawjson.Object{rawjson.M("Reason", reasonSchema())}, d.schemas)
	responses := errorResponses()
	if d.unprocessable != nil {
		responses = responses.With(responseName(http.StatusUnprocessableEntity), d.unprocessable)
	}
	head := rawjson.Object{
		text("openapi", "3.1.0"),
		rawjson.M("info", d.info),
		rawjson.M("servers", rawjson.Array(rawjson.Obj(text("url", ".")))),
		rawjson.M("security", rawjson.Value(`[{},{"bearer":[]}]`)),
		rawjson.M("tags", d.tags),
	}
	components := shared.With("responses", responses.JSON()).Without("schemas")
	var paths, definitions [][]byte
	for _, p := range slices.Concat([]part{newPart(d.paths, all)}, d.parts) {
		paths, definitions = appendMembers(paths, p.paths), appendMembers(definitions, p.schemas)
	}
	return slices.Concat(
		[][]byte{fmt.Appendf(nil, `{%s,"paths":{`, members(head))},
		paths,
		[][]byte{fmt.Appendf(nil, `},"components":{%s,"schemas":{`, members(components))},
		definitions,
		[][]byte{[]byte(`}}}`)})
}

func appendMembers(pieces [][]byte, text []byte) [][]byte {
	switch {
	case len(text) == 0:
		return pieces
	case len(pieces) == 0:
		return [][]byte{text}
	}
	return append(pieces, []byte(","), text)
}

func text(name, value string) rawjson.Member { return rawjson.M(name, rawjson.String(value)) }

func object(name string, value rawjson.Value) rawjson.Value {
	return rawjson.Obj(rawjson.M(name, value))
}

func reference(to string) rawjson.Value { return rawjson.Obj(text("$ref", to)) }

func jsonContent(schema rawjson.Value) rawjson.Member {
	return rawjson.M("content", object("application/json", object("schema", schema)))
}

func requestBody(schema rawjson.Value) rawjson.Member {
	return rawjson.M("requestBody", rawjson.Obj(rawjson.M("required", rawjson.True), jsonContent(schema)))
}

// headerParameters returns the headers that a request may have.
func headerParameters(callsTool bool) (parameters []rawjson.Value) {
	for _, name := range []string{"IdempotencyKey", "Timeout", "Session", "RequestId", "TraceParent"} {
		if name != "IdempotencyKey" || callsTool {
			parameters = append(parameters, reference("#/components/parameters/"+name))
		}
	}
	return parameters
}

func response(description string, content rawjson.Member, headers ...string) rawjson.Value {
	var declared rawjson.Object
	for _, name := range append(headers, "X-Request-Id") {
		declared = append(declared, rawjson.M(name, reference("#/components/headers/"+name)))
	}
	return rawjson.Obj(text("description", description), rawjson.M("headers", declared.JSON()), content)
}

// reasonsByStatus has the reasons that each HTTP status may stand for.
var reasonsByStatus = func() map[int][]string {
	byStatus := map[int][]string{}
	add := func(e core.Error) {
		if status := e.Status().HTTP; !slices.Contains(byStatus[status], string(e.Reason)) {
			byStatus[status] = append(byStatus[status], string(e.Reason))
		}
	}
	for _, reason := range core.Reasons() {
		add(core.Error{Reason: reason})
		add(core.Error{Reason: reason, MayHaveRun: true})
	}
	const firstReserved, lastReserved = -32768, -32000 // by JSON-RPC
	for code := int64(firstReserved); code <= lastReserved; code++ {
		add(core.Error{Reason: core.ServerError, RPC: &core.RPCError{Code: code}})
	}
	return byStatus
}()

var errorStatuses = slices.Sorted(maps.Keys(reasonsByStatus))

func responseName(status int) string { return "Status" + strconv.Itoa(status) }

func reasonsOf(status int) string {
	return "Reasons: " + strings.Join(reasonsByStatus[status], ", ") + "."
}

// errorReferences are the responses that every operation has besides its own.
var errorReferences = sync.OnceValue(func() (all rawjson.Object) {
	for _, status := range errorStatuses {
		all = append(all, rawjson.M(strconv.Itoa(status), reference("#/components/responses/"+responseName(status))))
	}
	return all
})

// responses returns an operation's responses: its own, and every error.
func responses(ok rawjson.Value) rawjson.Member {
	return rawjson.M("responses", slices.Concat(rawjson.Object{rawjson.M("200", ok)}, errorReferences()).JSON())
}

func errorResponses() (all rawjson.Object) {
	for _, status := range errorStatuses {
		var headers []string
		switch status {
		case http.StatusUnauthorized, http.StatusForbidden:
			headers = []string{"WWW-Authenticate"}
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			headers = []string{"Retry-After"}
		}
		all = append(all, rawjson.M(responseName(status), response(reasonsOf(status), jsonContent(reference(schemas+"Status")), headers...)))
	}
	return all
}

func reasonSchema() rawjson.Value {
	var names []string
	for _, reason := range core.Reasons() {
		names = append(names, string(reason))
	}
	return rawjson.Obj(
		text("type", "string"),
		text("description", "The kind of error. Later releases may add more."),
		rawjson.M("enum", rawjson.Strings(names)))
}
