package release_test

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// checkSBOM compares an SBOM with the binary that it is about.
func checkSBOM(t *testing.T, path, binary string) {
	var sbom struct {
		Packages []struct{ Name, VersionInfo, LicenseConcluded string }
	}
	text, textErr := os.ReadFile(path)
	program, programErr := os.ReadFile(binary)
	build, buildErr := buildinfo.ReadFile(binary)
	if err := errors.Join(textErr, programErr, buildErr, json.Unmarshal(text, &sbom)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(text), fmt.Sprintf("%x", sha256.Sum256(program))) {
		t.Error("the SBOM lacks the binary's checksum")
	}
	if strings.Contains(string(text), harness.Root()) {
		t.Error("the SBOM has the checkout's path")
	}
	licences := map[string]string{}
	for _, p := range sbom.Packages {
		licences[p.Name+"@"+p.VersionInfo] = p.LicenseConcluded
	}
	for _, dep := range build.Deps {
		switch licences[dep.Path+"@"+dep.Version] {
		case "":
			t.Errorf("the SBOM lacks %s %s", dep.Path, dep.Version)
		case "NOASSERTION":
			t.Errorf("the SBOM has no licence for %s", dep.Path)
		}
	}
}
