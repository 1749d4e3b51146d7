package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/cmd/mcp-grpc/internal/exit"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testport"
)

// TestAConsumerThatIsKilledMissesNoEvent kills the consumer four times, and the bridge once.
func TestAConsumerThatIsKilledMissesNoEvent(t *testing.T) {
	t.Parallel()
	const total, stretch = 100_000, 22_222
	for _, mode := range []string{"push", "poll"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "config.json")
			writeServers(t, file, map[string]config.Server{"s": harness.Server(harness.Modern, "-events", mode, "-backlog", strconv.Itoa(total))})
			b := harness.Serve(t, nil, "--config", file, "--grpc", testport.Reserve(t))
			b.AwaitServers(t, "s")
			c := terminalAt(t, b.GRPC)
			// reached is the last event of those that have all come, and runs counts the consumers.
			reached, runs, repeats := 0, 0, 0
			for ; reached < total; runs++ {
				consumer := c.command("events", "tick", "--cursor", "c0", "--cursor-file", "cursor")
				consumer.Stdout = nil
				output, err := consumer.StdoutPipe()
				if err != nil {
					t.Fatal(err)
				}
				consumer.start()
				before := reached
				for lines := bufio.NewScanner(output); lines.Scan(); {
					id, _, _ := strings.Cut(strings.TrimPrefix(lines.Text(), `{"eventId":"e`), `"`)
					switch n, err := strconv.Atoi(id); {
					case err != nil || n > reached+1:
						t.Fatalf("after event %d came %s", reached, lines.Text())
					case n <= reached:
						repeats++
						continue
					}
					if reached++; reached == total/2 {
						_ = b.Cmd.Process.Kill()
						<-b.Exited
						harness.Serve(t, nil, "--config", file, "--grpc", b.GRPC).AwaitServers(t, "s")
					}
					if reached%stretch == 0 || reached == total {
						_ = consumer.Process.Kill()
					}
				}
				if consumer.ends(-1); reached == before {
					t.Fatalf("the consumer got no further than event %d", reached)
				}
			}
			// Were the cursor not kept, each run would repeat all before it.
			if runs != 5 || repeats > total {
				t.Errorf("it took %d runs, and %d events came again", runs, repeats)
			}
		})
	}
}

func TestEventsAndItsCursorFile(t *testing.T) {
	t.Parallel()
	c := terminalFor(t, map[string]config.Server{
		"s": harness.Server(harness.Modern, "-events", "push,poll", "-backlog", "5", "-forgotten", "2"), "demo": harness.Demo(),
	})
	c.run("", "events").ends(0, "s       alarm.raised  push,poll")
	c.run("", "events", "--json").ends(0, `"payloadSchema"`, `"server": "s"`)
	got := c.run("", "events", "tick", "--cursor", "c0", "--count", "1", "exact:=9007199254740995", "--cursor-file", "cursor").ends(0, "warning: there is a gap")
	wantAll(t, got, `{"cursor":"c2","type":"gap"}`+"\n"+`{"eventId":"e3"`, `"asked":9007199254740995`)
	c.run("", "events", "tick", "exact:=9007199254740995", "--cursor-file", "cursor", "--count", "1").ends(0, `"e4"`)
	c.run("", "events", "tick", "exact:=9007199254740996", "--cursor-file", "cursor").ends(exit.Usage, `has the cursor of "tick"`)

	const format1 = `{"version":1,"server":"s","name":"tick","arguments":{},"cursor":"c4"}`
	for content, want := range map[string]string{
		format1: `"e5"`, "\ufeff" + format1 + "\r\n": `"e5"`, "": `"e4"`,
		strings.Replace(format1, `"c4"`, `"c3","printed":["e4"]`, 1):                 `"e5"`,
		strings.Replace(format1, `"c4"`, `"c3","printed":["e5"]`, 1):                 `"e4"`,
		strings.Replace(format1, `"c4"`, `"c0","printed":["e3"]`, 1):                 `"e3"`,
		strings.Replace(format1, `"c4"`, `"c0","printed":["e3"],"afterGap":true`, 1): `"e4"`,
		"c4\n": "is no cursor file", `{"version":2}`: "later release", `{"mcpServers":{}}`: "is no cursor file",
	} {
		path, status := filepath.Join(t.TempDir(), "cursor"), 0
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if want[0] != '"' {
			status = exit.Usage
		}
		c.run("", "events", "tick", "--cursor", "c3", "--count", "1", "--cursor-file", path).ends(status, want)
	}

	waiting := c.run("", "events", "tick", "--cursor", "c4")
	waiting.out.Await(t, `"e5"`)
	waiting.interrupt().ends(0)
	c.run("", "events", "tick", "--cursor-file", "none/cursor").ends(exit.Failed, "saving the cursor")
	c.run("", "events", "tock").ends(exit.NotFound, `did you mean "tick"`)
	c.run("", "events", "tick", "bytes=many").ends(exit.Usage, "whole number")
	c.run("", "events", "tick", "--cursor", "").ends(exit.Usage, "--cursor is empty")
	c.run("", "events", "--count", "1").ends(exit.Usage, "needs the name")
}

// A poll's events all have one cursor, but for the last.
func TestRunsThatStopInsideABatchGetFurther(t *testing.T) {
	t.Parallel()
	c := terminalFor(t, map[string]config.Server{"s": harness.Server(harness.Modern, "-events", "poll", "-backlog", "5", "-forgotten", "2")})
	for cursor, gaps := range map[string]int{"c2": 0, "c0": 1} {
		for _, want := range []string{`"e3"`, `"e4"`, `"e5"`} {
			got := c.run("", "events", "tick", "--cursor", cursor, "--count", "1", "--cursor-file", cursor).ends(0, want)
			if strings.Count(got, "eventId") != 1 || strings.Count(got, `"gap"`) != gaps {
				t.Errorf("from %s: got %s", cursor, got)
			}
		}
	}
}

func TestSkills(t *testing.T) {
	t.Parallel()
	const uri = "skill://refunds/SKILL.md"
	c := terminalFor(t, map[string]config.Server{
		"a": harness.Server(harness.Modern, "-skills", "a", "-page-size", "1"), "b": harness.Server(harness.Modern, "-skills", "b"),
	})
	listed := c.run("", "skills").ends(0, "a       live     skill://live/SKILL.md     dynamic", "b       refunds  "+uri+"  2")
	if lines := strings.Count(listed, "\n"); lines != 5 {
		t.Errorf("got %d lines:\n%s", lines, listed)
	}
	c.run("", "skills", "--json").ends(0, `"build": 9007199254740993`, `"resources": "dynamic"`)
	c.run("", "skills", uri).ends(exit.Usage, "choose one with --server: a, b")
	c.run("", "skills", "skill://none/SKILL.md", "-s", "b").ends(exit.NotFound)
	var skill struct {
		Resources []struct{ URI, Digest string }
	}
	if err := json.Unmarshal([]byte(c.run("", "skills", uri, "-s", "b", "--json").ends(0)), &skill); err != nil || len(skill.Resources) != 2 {
		t.Fatal(skill, err)
	}
	policy := skill.Resources[1]
	c.run("", "skills", uri, "-s", "b").ends(0, "refunds: The test skill refunds.", fmt.Sprint(policy.URI, "  17     ", policy.Digest))
	c.run("", "resources", policy.URI, "-s", "b").ends(0, "The policy of b.")
}
