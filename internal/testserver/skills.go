package testserver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// skillNames are the skills that are listed. "hidden" can only be got by its URI.
var skillNames = []string{"refunds", "live"}

// skillFiles returns the text of each file by its URI. Every server has the same URIs,
// and its own label in the text.
func (s *server) skillFiles() map[string]string {
	if s.skills == "" {
		return nil
	}
	files := map[string]string{"skill://refunds/references/policy.md": "The policy of " + s.skills + ".\n"}
	for _, name := range append([]string{"hidden"}, skillNames...) {
		const format = "---\nname: %s\ndescription: The test skill %[1]s.\n---\nFrom %s. See references/policy.md.\n"
		files["skill://"+name+"/SKILL.md"] = fmt.Sprintf(format, name, s.skills)
	}
	return files
}

func (s *server) skill(name string) object {
	frontmatter := object{"name": name, "description": "The test skill " + name + "."}
	skill := object{"uri": "skill://" + name + "/SKILL.md", "frontmatter": frontmatter, "resources": "dynamic"}
	if name == "live" {
		frontmatter["metadata"] = object{"build": json.Number(inexact)}
		skill["x-vendor"] = true
		return skill
	}
	var resources []any
	files := s.skillFiles()
	for _, uri := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(uri, "skill://"+name+"/") {
			digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(files[uri])))
			resources = append(resources, object{"uri": uri, "digest": digest, "size": len(files[uri])})
		}
	}
	skill["resources"] = resources
	return skill
}

func (s *server) serveSkills(r *request) any {
	uri := text(r.params, "uri")
	switch {
	case s.skills == "":
		return methodNotFound
	case r.Method == "skills/list":
		return s.listSkills(r)
	case r.Method == "resources/directory/read":
		return s.readDirectory(uri)
	}
	name, isSkill := strings.CutSuffix(strings.TrimPrefix(uri, "skill://"), "/SKILL.md")
	if _, exists := s.skillFiles()[uri]; !exists || !isSkill {
		return rpcError{"code": -32602, "message": "Nothing is served at " + uri}
	}
	return s.cacheable(object{"skill": s.skill(name)})
}

func (s *server) listSkills(r *request) any {
	result := s.cacheable(object{})
	start, _ := strconv.Atoi(text(r.params, "cursor"))
	names := skillNames[min(start, len(skillNames)):]
	if s.pageSize > 0 && len(names) > s.pageSize {
		names, result["nextCursor"] = names[:s.pageSize], strconv.Itoa(start+s.pageSize)
	}
	skills := make([]object, len(names))
	for i, name := range names {
		skills[i] = s.skill(name)
	}
	result["skills"] = skills
	return result
}

func (s *server) readDirectory(directory string) any {
	var children []any
	for _, uri := range slices.Sorted(maps.Keys(s.skillFiles())) {
		below, isBelow := strings.CutPrefix(uri, directory+"/")
		if !isBelow {
			continue
		}
		child := object{"uri": uri, "name": path.Base(uri), "mimeType": "text/markdown"}
		if name, _, isNested := strings.Cut(below, "/"); isNested {
			child = object{"uri": directory + "/" + name, "name": name, "mimeType": "inode/directory"}
		}
		children = append(children, child)
	}
	if children == nil {
		return rpcError{"code": -32602, "message": directory + " is no directory"}
	}
	return s.cacheable(object{"resources": children})
}
