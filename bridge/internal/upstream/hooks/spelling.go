package hooks

import (
	"fmt"

	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/glob"
	"github.com/mcp-grpc/mcp-grpc/bridge/internal/core/rawjson"
)

// maxShapeDepth bounds how deep in the arguments names are compared with the schema's.
const maxShapeDepth = 16

// shape is the properties and items of a schema. Each part is read once, when an argument reaches it.
type shape struct {
	schema     rawjson.Value
	properties map[string]*shape
	// folded has the name of each property under its [glob.Fold].
	folded map[string]string
	items  *shape
}

func (s *shape) read() {
	if s.items != nil {
		return
	}
	s.items, s.properties, s.folded = &shape{schema: s.schema.Get("items")}, map[string]*shape{}, map[string]string{}
	for _, property := range s.schema.Get("properties").Object() {
		s.properties[property.Name], s.folded[glob.Fold(property.Name)] = &shape{schema: property.Value}, property.Name
	}
}

// misspelt finds a name that differs from a property's only in case. Go's encoding/json and its
// like take it for the property and other readers do not, so a rule and a server could see different values.
func (s *shape) misspelt(value rawjson.Value, depth int) *core.Violation {
	if depth == maxShapeDepth || !s.schema.IsObject() || !value.IsObject() && !value.IsArray() {
		return nil
	}
	if s.read(); value.IsArray() {
		for element := range value.Elements() {
			if wrong := s.items.misspelt(element, depth+1); wrong != nil {
				return wrong
			}
		}
		return nil
	}
	for _, member := range value.Object() {
		if property := s.properties[member.Name]; property != nil {
			if wrong := property.misspelt(member.Value, depth+1); wrong != nil {
				return wrong
			}
		} else if name, near := s.folded[glob.Fold(member.Name)]; near {
			return &core.Violation{Field: fmt.Sprintf("%.200s", member.Name), Description: fmt.Sprintf("must be spelt %.200q", name)}
		}
	}
	return nil
}
