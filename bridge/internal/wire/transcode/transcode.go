// Package transcode converts between protobuf's wire form and its JSON form, by descriptors alone
// and with no message between. Where protojson has a result, it is the same. It goes further in
// that it names the field at fault, and loses no message to one value that has no JSON form.
// Package methodtool has the tests against protojson, and BenchmarkTranscode.
package transcode

import (
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/wire/rawjson"
)

// maxDepth bounds how deeply messages nest. A Struct takes two of them for one level of JSON.
const maxDepth = 2*rawjson.MaxDepth + 2

// Types finds extensions, and the type that an Any names.
type Types interface {
	protoregistry.ExtensionTypeResolver
	FindMessageByURL(url string) (protoreflect.MessageType, error)
}

// Codec converts messages in both directions.
type Codec struct {
	Types Types
	// TaggedBytes makes a bytes value {"text": …} or {"base64": …}, in place of a string of base64.
	TaggedBytes bool
	// Defaults writes out the fields that are zero and have no presence, as protojson's EmitDefaultValues does.
	Defaults bool
	// MaxBytes, if set, is the size of JSON past which a conversion stops with [ErrTooLarge].
	MaxBytes int
	// ValueJSON, if set, is tried first for each google.protobuf.Value that is in no other. It is
	// for a converter that knows only that type, and so is faster.
	ValueJSON func(wire []byte) (text rawjson.Value, ok bool)
}
