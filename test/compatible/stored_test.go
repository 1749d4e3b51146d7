package compatible_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

var freeze = flag.String("freeze", "", "keep what the released binary stores in testdata/`VERSION`")

// installation is a folder with a config, a lock file and a state directory, and perhaps a Valkey.
type installation struct {
	t       *testing.T
	dir     string
	valkey  string
	journal harness.Journal
}

// held is what callers hold on to.
type held struct {
	// Answer is the body that answers a question, with its sealed request state.
	Answer string
	// Outcome is the reply to a call with an idempotency key.
	Outcome string
	// Valkey has each key's value.
	Valkey map[string][]byte `json:",omitempty"`
}

var stores = []string{"directory", "valkey"}

func install(t *testing.T, store string) installation {
	i := installation{t: t, dir: t.TempDir(), journal: harness.NewJournal(t)}
	if store == "valkey" {
		i.valkey = startValkey(t)
	}
	return i
}

func (i installation) path(name string) string { return filepath.Join(i.dir, name) }

func (i installation) env() []string {
	env := []string{"TEST_SERVER=" + harness.Demo().Command, "JOURNAL=" + string(i.journal), "MCP_GRPC_STATE_DIR=" + i.path("state"), "BROWSER=true"}
	if i.valkey != "" {
		env = append(env, "MCP_GRPC_REDIS=redis://"+i.valkey)
	}
	return env
}

func (i installation) command(binary string, args ...string) (*exec.Cmd, *harness.Log) {
	cmd, log := exec.CommandContext(harness.Context(i.t), binary, append(args, "--config", i.path("config.yaml"))...), new(harness.Log)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), i.env()...), log, log
	return cmd, log
}

func (i installation) run(binary string, args ...string) {
	i.t.Helper()
	if cmd, log := i.command(binary, args...); cmd.Run() != nil {
		i.t.Fatalf("%s: %s\n%s", args, cmd.ProcessState, log)
	}
}

func (i installation) serve(binary string) bridge {
	b := bridge{harness.ServeBinary(i.t, binary, i.env(), "--config", i.path("config.yaml")), i.t}
	harness.Until(i.t, "the bridge is ready", func() bool {
		status, _ := b.Fetch(i.t, "GET", "/readyz", "")
		return status == 200
	})
	return b
}

func (b bridge) stop() {
	b.t.Helper()
	check(b.t, b.Cmd.Process.Signal(os.Interrupt))
	b.awaitExit()
}

func (b bridge) awaitExit() {
	b.t.Helper()
	select {
	case <-b.Exited:
	case <-harness.Context(b.t).Done():
		b.t.Fatal("the bridge did not stop")
	}
}

const (
	ownTool  = "/v1/servers/own/tools/who:call"
	eachTool = "/v1/servers/each/tools/who:call"
	modern   = "/v1/servers/modern"
)

// use does with a binary all that leaves something behind, and returns the bridge that it has started.
func (i installation) use(binary string) (bridge, held) {
	t := i.t
	check(t, os.WriteFile(i.path("config.yaml"), read(t, "testdata/config.yaml"), 0o600))
	for _, server := range []string{"own", "each"} {
		cmd, log := i.command(binary, "login", server)
		check(t, cmd.Start())
		link := regexp.MustCompile(providerURL + `/authorize\S+\n`)
		harness.Until(t, "login prints its link", func() bool { return link.MatchString(log.String()) })
		browser{person: "operator"}.visit(t, "GET", strings.TrimSpace(link.FindString(log.String())), "")
		if cmd.Wait() != nil {
			t.Fatal(log)
		}
	}
	i.run(binary, "lock", "--out", i.path("tools.lock"))

	b := i.serve(binary)
	link := regexp.MustCompile(`http://[^" ]+/login\?link=[\w-]+`).FindString(b.expect(403, "LOGIN_REQUIRED", "POST", eachTool, "{}"))
	browser{"ann", strings.TrimPrefix(b.HTTP, "http://")}.visit(t, "POST", link, "token="+apiKey)
	return b, held{Answer: b.ask(modern), Outcome: b.expect(200, "ann.first", "POST", eachTool, "{}", "Idempotency-Key", "kept")}
}

// expectAll checks that a bridge has all that use has left. Each token has an age, as in [provider].
func (b bridge) expectAll(h held, age string) {
	b.t.Helper()
	b.expect(200, "operator."+age, "POST", ownTool, "{}")
	b.expect(200, "ann."+age, "POST", eachTool, "{}")
	b.expect(200, "Ada", "POST", modern+"/tools/ask:call", h.Answer)
	if h.Outcome != "" {
		b.expect(200, regexp.MustCompile(`ann\.first \w+`).FindString(h.Outcome), "POST", eachTool, "{}", "Idempotency-Key", "kept")
		b.expect(422, "IDEMPOTENCY_KEY_REUSED", "POST", ownTool, "{}", "Idempotency-Key", "kept")
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

// save returns a folder with all that a binary has stored.
func save(t *testing.T, binary, store string) string {
	i := install(t, store)
	b, h := i.use(binary)
	b.stop()
	if i.valkey != "" {
		client := redis.NewClient(&redis.Options{Addr: i.valkey})
		defer client.Close()
		h.Valkey = map[string][]byte{}
		for _, key := range client.Keys(t.Context(), "*").Val() {
			value, err := client.Get(t.Context(), key).Bytes()
			check(t, err)
			h.Valkey[key] = value
		}
	} else if records, _ := filepath.Glob(i.path("state/*/*")); len(records) == 0 {
		h.Outcome = "" // v0.2.0 kept it in memory
	}
	records, _ := filepath.Glob(i.path("state/*.record"))
	for _, path := range records { // the first line is when it expires, which a sample must not
		_, sealed, _ := strings.Cut(string(read(t, path)), "\n")
		check(t, os.WriteFile(path, []byte("8000000000000\n"+sealed), 0o600))
	}
	text, _ := json.MarshalIndent(h, "", "  ")
	check(t, os.WriteFile(i.path("held.json"), append(text, '\n'), 0o600))
	return i.dir
}

// open runs this binary on a copy of what save has returned.
func open(t *testing.T, p *provider, saved, store string) {
	i := install(t, store)
	check(t, os.CopyFS(i.dir, os.DirFS(saved)))
	var h held
	check(t, json.Unmarshal(read(t, i.path("held.json")), &h))
	if i.valkey != "" {
		client := redis.NewClient(&redis.Options{Addr: i.valkey})
		defer client.Close()
		for key, value := range h.Valkey {
			check(t, client.Set(t.Context(), key, value, 0).Err())
		}
	}
	i.run(harness.Binary(t), "lock", "--check", i.path("tools.lock"))
	p.grown.Store(true)
	b := i.serve(harness.Binary(t))
	b.expectAll(h, "first")
	b.expect(404, "TOOL_NOT_FOUND", "POST", "/v1/servers/own/tools/unlocked:call", "{}")
	p.expired.Store(true)
	b.expectAll(h, "renewed")
}

func TestWhatTheLastReleaseStoresOpens(t *testing.T) {
	for _, store := range stores {
		t.Run(store, func(t *testing.T) {
			p := startProvider(t)
			saved := save(t, releasedBinary(t), store)
			if *freeze != "" {
				check(t, os.CopyFS(filepath.Join("testdata", *freeze, store), os.DirFS(saved)))
			}
			open(t, p, saved, store)
		})
	}
}

// The samples are frozen: users have files and records like them.
func TestWhatEachReleaseHasStoredOpens(t *testing.T) {
	versions, _ := filepath.Glob("testdata/v*")
	if len(versions) == 0 {
		t.Fatal("there is no frozen sample")
	}
	for _, version := range versions {
		for _, store := range stores {
			t.Run(filepath.Base(version)+"/"+store, func(t *testing.T) {
				open(t, startProvider(t), filepath.Join(version, store), store)
			})
		}
	}
}
