package typed

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/toolproto"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/toolset"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/waist"
	contract "github.com/mcp-grpc/mcp-grpc/proto"
)

// Files returns the .proto source of the typed services that a caller may see, and of
// the contract's files that they import, by slash-separated path. It waits for slow
// servers until ctx ends. A server or tool that is left out gets a warning; it is an
// error if that leaves no server at all.
func Files(ctx context.Context, h waist.Handler, caller *waist.Caller) (files map[string][]byte, warnings []string, err error) {
	listings, err := toolset.View{Handler: h, Caller: caller}.All(ctx)
	if err != nil {
		return nil, nil, err
	}
	files = map[string][]byte{}
	var failure error
	for _, listing := range listings {
		if listing.Err != nil {
			failure = listing.Err
			warnings = append(warnings, fmt.Sprintf("server %q is left out: %q", listing.Server, listing.Err.Error()))
			continue
		}
		file, disabled := toolproto.File(listing.ID, listing.Tools)
		for _, warning := range disabled {
			warnings = append(warnings, fmt.Sprintf("server %q: %s", listing.Server, warning))
		}
		files[file.GetName()] = toolproto.Text(file)
		for _, path := range file.GetDependency() {
			if err := addImport(files, path); err != nil {
				return nil, warnings, fmt.Errorf("adding %s: %w", path, err)
			}
		}
	}
	if len(files) == 0 && failure != nil {
		return nil, warnings, failure
	}
	return files, warnings, nil
}

// addImport adds a file of the contract and those that it imports. Every compiler
// has protobuf's own.
func addImport(files map[string][]byte, path string) error {
	if files[path] != nil || strings.HasPrefix(path, "google/protobuf/") {
		return nil
	}
	descriptor, err := protoregistry.GlobalFiles.FindFileByPath(path)
	if err != nil {
		return err
	}
	files[path], err = contract.Files.ReadFile(path)
	for i := 0; err == nil && i < descriptor.Imports().Len(); i++ {
		err = addImport(files, descriptor.Imports().Get(i).Path())
	}
	return err
}
