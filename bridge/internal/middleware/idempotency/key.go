package idempotency

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

const maxKeyBytes = 255

// keyOf returns a request's key. The IETF draft has the header in quotes, and most clients send it
// without: both name the same key.
func keyOf(req *core.Request) (string, error) {
	key := req.Caller.IdempotencyKey
	if inMeta := req.Meta.Get(core.MetaIdempotencyKey); inMeta != nil {
		key = inMeta.Text()
	} else if strings.HasPrefix(key, `"`) {
		key, _ = strconv.Unquote(key) // "" if it is malformed
	}
	if key == "" || len(key) > maxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", core.Errorf(core.InvalidRequest, "an Idempotency-Key is given once, and is text of 1 to %d printable ASCII characters, such as a UUID", maxKeyBytes)
	}
	return key, nil
}

// nameOf returns the name of a request's record. Each round of a call that asks questions has its own.
func nameOf(req *core.Request, key string) string {
	return "idempotency/" + digest(req.Caller.Principal, key, req.State)
}

// fingerprintOf covers what makes two requests the same call. It leaves out what may differ in a
// retry: the order of members, the session, the front, and _meta, which has the trace.
func fingerprintOf(req *core.Request) string {
	params := req.Params
	if !params.Get("arguments").Stated() {
		params = params.With("arguments", rawjson.EmptyObject)
	}
	parts := []string{
		req.Server, string(rawjson.Canonical(params.JSON())), string(rawjson.Canonical(req.Answers.JSON())),
		req.Capabilities.Key, fmt.Sprint(req.Capabilities.Tasks, req.Meta.Get(core.MetaAsTask).IsTrue()),
	}
	if header := req.Caller.Header; req.Caller.Principal == "" { // only their forwarded credentials tell such callers apart
		for _, name := range slices.Sorted(maps.Keys(header)) {
			if name != "Traceparent" && name != "Tracestate" && name != "Baggage" {
				parts = append(parts, name, digest(header[name]...))
			}
		}
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
