package manual_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// command is one of a sh block, which must succeed, or one of a console block, which must
// print what follows it. In that output … is any text, and space does not count.
// If its last line is ^C, the command is stopped once it has printed as many lines.
type command struct {
	text, output string
	shown        bool
}

var (
	serve = regexp.MustCompile(`^(?:go run \./cmd/)?mcp-grpc serve\b([^#\n]*)`)
	// saved is a block that the reader is told to save as a file.
	saved = regexp.MustCompile("(?msi)save this as `([^`]+)`[^\n]*\n\n```\\w+\n(.*?)^```")
	// These need a container engine, a cluster or root, or are other steps of CI or their like.
	unrunnable = regexp.MustCompile(`^(docker|kubectl|helm|prometheus|apt-get|make|go install|cd examples/deploy|go tool pprof)\b`)
)

func parses(script string) bool {
	warning, err := exec.Command("bash", "-n", "-c", script).CombinedOutput() // of a here-document with no end
	return !strings.HasSuffix(script, "\\\n") && err == nil && !strings.Contains(string(warning), "here-document")
}

func commandsOf(t *testing.T, page string) (commands []command) {
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		if found[1] != "sh" && found[1] != "console" {
			continue
		}
		whole := true
		for line := range strings.Lines(found[2]) {
			switch text, prompted := strings.CutPrefix(line, "$ "); {
			case !whole:
				commands[len(commands)-1].text += line
			case prompted || found[1] == "sh":
				commands = append(commands, command{text: text, shown: prompted})
			default:
				commands[len(commands)-1].output += line
				continue
			}
			whole = parses(commands[len(commands)-1].text)
		}
		if !whole {
			t.Fatalf("the shell cannot read %s", commands[len(commands)-1].text)
		}
	}
	return commands
}

// TestCommands runs a page's commands in order, against the bridge that it has last started,
// or else one on the demo.
func TestCommands(t *testing.T) {
	root, ran := harness.Root(), 0
	t.Setenv("PATH", filepath.Dir(harness.Binary(t))+":"+filepath.Join(root, ".bin")+":"+os.Getenv("PATH"))
	t.Setenv("npm_config_offline", "true")
	eachPage(t, func(t *testing.T, path, text string) {
		if filepath.Base(path) == "walkthrough.md" {
			return // test/release runs it, from an archive
		}
		var args []string
		var batch []command
		flush := func() {
			if args != nil || batch != nil {
				runAgainst(t, args, batch)
			}
			ran += len(batch)
			args, batch = nil, nil
		}
		t.Chdir(workspace(t, root, text))
		for _, c := range commandsOf(t, text) {
			switch found := serve.FindStringSubmatch(c.text); {
			case found != nil:
				var exports string
				if last := len(batch) - 1; last >= 0 && strings.HasPrefix(batch[last].text, "export ") {
					exports, batch = batch[last].text, batch[:last]
				}
				flush()
				export(t, exports)
				args = strings.Fields(found[1])
			case strings.HasPrefix(c.text, "make "):
				plan, _, _ := strings.Cut(c.text[len("make "):], "&&")
				if out, err := exec.Command("bash", "-c", "make -n -C '"+root+"' "+plan).CombinedOutput(); err != nil {
					t.Errorf("%s%s", c.text, out)
				}
			case !unrunnable.MatchString(c.text):
				batch = append(batch, c)
			}
		}
		flush()
	})
	if ran < 20 && !t.Failed() {
		t.Errorf("only %d commands were found", ran)
	}
}

// export sets the variables that a command exports, for a bridge and for the commands after it.
func export(t *testing.T, command string) {
	for _, found := range regexp.MustCompile(` (\w+)=`).FindAllStringSubmatch(command, -1) {
		value, err := exec.Command("bash", "-ec", command+"printf %s \"$"+found[1]+"\"").Output()
		if err != nil {
			t.Fatalf("%s%v", command, err)
		}
		t.Setenv(found[1], string(value))
	}
}

// workspace returns a directory with the files that the manual names, where npx finds the real servers.
func workspace(t *testing.T, root, page string) string {
	const module = "github.com/mcp-grpc/mcp-grpc"
	dir := t.TempDir()
	files := map[string]string{
		"README.md": read(t, filepath.Join(root, "README.md")),
		"go.mod": strings.Replace(read(t, filepath.Join(root, "go.mod")), "module "+module, "module example.com/app", 1) +
			"require " + module + " v0.0.0\nreplace " + module + " => " + root + "\n",
		"go.sum":           read(t, filepath.Join(root, "go.sum")),
		".vscode/mcp.json": `{"servers": {"files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "."]}}}`,
	}
	for _, found := range saved.FindAllStringSubmatch(page, -1) {
		files[found[1]] = found[2]
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(root, "test", "peers", "node_modules"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runAgainst starts `mcp-grpc serve ARGS`, and runs the commands in one shell.
func runAgainst(t *testing.T, args []string, commands []command) {
	b := harness.Serve(t, nil, args...)
	harness.Until(t, "serve "+strings.Join(args, " ")+" is ready", func() bool { // a list does not wait for a slow server
		status, _ := b.Fetch(t, "GET", "/readyz", "")
		return status == 200
	})
	var script strings.Builder
	for i, c := range commands {
		if output, endless := strings.CutSuffix(c.output, "^C\n"); endless {
			commands[i].output = output
			c.text = fmt.Sprintf("exec 3< <(exec 2>&1; exec %s); head -n %d <&3; kill $!\n", c.text, strings.Count(output, "\n"))
		}
		script.WriteString(c.text + "echo \"-- status $? --\"\n")
	}
	shell := exec.CommandContext(harness.Context(t), "bash", "-o", "pipefail", "-c",
		strings.NewReplacer("http://127.0.0.1:8080", b.HTTP, "127.0.0.1:50051", b.GRPC).Replace(script.String()))
	shell.Env = append(os.Environ(), "MCP_GRPC_ADDR="+b.GRPC)
	printed, _ := shell.CombinedOutput() // each command's status is in the output
	got := regexp.MustCompile(`(?s)(.*?)-- status (\d+) --\n`).FindAllStringSubmatch(string(printed), -1)
	if len(got) != len(commands) {
		t.Fatalf("the shell stopped early:\n%s", printed)
	}
	for i, c := range commands {
		switch {
		case c.shown && !regexp.MustCompile("^"+wildcard(c.output, ".*")+"$").MatchString(squeeze(got[i][1])):
			t.Errorf("$ %sgot  %.600s\nwant %s", c.text, got[i][1], c.output)
		case !c.shown && strings.HasPrefix(c.text, "curl"):
			t.Errorf("curl succeeds on any status, so put this in a console block with its output: %s", c.text)
		case !c.shown && got[i][2] != "0":
			t.Errorf("%sended with status %s: %.600s", c.text, got[i][2], got[i][1])
		}
	}
}
