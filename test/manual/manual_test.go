// Package manual_test keeps the manual true. It needs curl and grpcurl on PATH.
package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	block = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	link  = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob(filepath.Join(harness.Root(), "docs", "*.md"))
	for _, path := range append(pages, filepath.Join(harness.Root(), "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, read(t, path)) })
	}
}

// TestConsoleBlocks runs a page's "$ " lines in one shell, against a bridge on the demo. The
// lines after each are its output, in which … is any text and space does not count.
func TestConsoleBlocks(t *testing.T) {
	const separator = "-- next command --"
	ran := 0
	eachPage(t, func(t *testing.T, _, text string) {
		var commands, outputs []string
		for _, found := range block.FindAllStringSubmatch(text, -1) {
			for line := range strings.Lines(found[2]) {
				switch command, isCommand := strings.CutPrefix(line, "$ "); {
				case found[1] != "console":
				case isCommand:
					commands, outputs = append(commands, command), append(outputs, "")
				case strings.HasSuffix(commands[len(commands)-1], "\\\n"):
					commands[len(commands)-1] += line
				default:
					outputs[len(outputs)-1] += line
				}
			}
		}
		if commands == nil {
			return
		}
		b := harness.Serve(t, nil)
		script := strings.NewReplacer("http://127.0.0.1:8080", b.HTTP, "127.0.0.1:50051", b.GRPC).Replace(strings.Join(commands, "echo '"+separator+"'\n"))
		shell := exec.CommandContext(harness.Context(t), "bash", "-c", script)
		shell.Dir = t.TempDir()
		shell.Env = append(os.Environ(), "MCP_GRPC_ADDR="+b.GRPC, "PATH="+filepath.Dir(harness.Binary(t))+":"+os.Getenv("PATH"))
		printed, _ := shell.CombinedOutput() // some commands show a failure
		got := strings.Split(string(printed), separator)
		if len(got) != len(commands) {
			t.Fatalf("the shell stopped early:\n%s", printed)
		}
		squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
		for i, command := range commands {
			if ran++; !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(outputs[i])), "…", ".*") + "$").MatchString(squeeze(got[i])) {
				t.Errorf("$ %sgot  %.600s\nwant %s", command, got[i], outputs[i])
			}
		}
	})
	if ran < 10 {
		t.Errorf("only %d commands were found", ran)
	}
}

// TestConfigSamples loads each sample that lists servers.
func TestConfigSamples(t *testing.T) {
	variable := regexp.MustCompile(`\$\{([A-Z_]+)\}`)
	eachPage(t, func(t *testing.T, _, text string) {
		for _, found := range block.FindAllStringSubmatch(text, -1) {
			if found[1] != "json" && found[1] != "yaml" || !strings.Contains(found[2], "mcpServers") {
				continue
			}
			for _, name := range variable.FindAllStringSubmatch(found[2], -1) {
				t.Setenv(name[1], name[1]+"-0123456789abcdef")
			}
			path := filepath.Join(t.TempDir(), "config."+found[1])
			if err := os.WriteFile(path, []byte(found[2]), 0o600); err != nil {
				t.Fatal(err)
			}
			cfg, warnings, err := config.Load(path)
			if err == nil {
				err = cfg.Validate()
			}
			if err != nil || warnings != nil {
				t.Errorf("%v %v in\n%s", err, warnings, found[2])
			}
			for name, server := range cfg.Servers {
				if server.Problem != "" {
					t.Errorf("%s: %s", name, server.Problem)
				}
			}
		}
	})
}

func TestLinks(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, found := range link.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
			target := path
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s leads nowhere", found[0])
			} else if heading := `(?im)^#+ \W?` + strings.ReplaceAll(found[2], "-", `\W+`) + `\W?$`; found[2] != "" && !regexp.MustCompile(heading).MatchString(read(t, target)) {
				t.Errorf("%s names no heading", found[0])
			}
		}
	})
}
