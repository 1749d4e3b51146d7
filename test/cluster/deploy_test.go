//go:build linux

package cluster_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const apiKey = "the-api-key-of-this-test"

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return text
}

// image returns what a stage of the Dockerfile gives a container.
func image(t *testing.T, stage string) (c container) {
	_, text, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(harness.Root(), "Dockerfile")))), " AS "+stage+"\n")
	text, _, _ = strings.Cut(text, "\nFROM ")
	instruction := func(name string) string {
		found := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(text)
		if found == nil {
			t.Fatalf("the stage %q has no %s", stage, name)
		}
		return found[1]
	}
	if user := instruction("USER"); !regexp.MustCompile(`^[1-9]\d*:`).MatchString(user) {
		t.Errorf("the user %q does not satisfy runAsNonRoot", user)
	}
	check(t, json.Unmarshal([]byte(instruction("ENTRYPOINT")), &c.Entrypoint))
	check(t, json.Unmarshal([]byte(instruction("CMD")), &c.Args))
	c.Env, c.Files = strings.Fields(instruction("ENV")), map[string]string{}
	c.HTTPPort, c.Ready, c.Live = 8080, "/readyz", "/healthz"
	return c
}

func TestTheStaticImagesCommand(t *testing.T) {
	t.Parallel()
	c := image(t, "static")
	c.Env = append(c.Env, "MCP_GRPC_API_KEY="+apiKey)
	c.try(t)
}

func TestTheBuildContextHasEveryPackage(t *testing.T) {
	allowed := string(must(os.ReadFile(filepath.Join(harness.Root(), ".dockerignore"))))
	list := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "./cmd/mcp-grpc")
	list.Dir = harness.Root()
	for dir := range strings.Lines(string(output(t, list))) {
		if top, _, _ := strings.Cut(must(filepath.Rel(harness.Root(), strings.TrimSpace(dir))), "/"); !strings.Contains(allowed, "\n!"+top+"\n") {
			t.Errorf(".dockerignore leaves out %s", dir)
		}
	}
}

// leavesTimeToDrain checks the time before SIGKILL against a config, and returns its delay.
func leavesTimeToDrain(t *testing.T, limit time.Duration, config string) time.Duration {
	var settings struct {
		Drain struct{ Delay, Grace time.Duration }
	}
	check(t, yaml.Unmarshal([]byte(config), &settings))
	if drain := settings.Drain; drain.Grace == 0 || limit < drain.Delay+drain.Grace+10*time.Second {
		t.Errorf("the bridge is killed after %s, and drains for %+v", limit, drain)
	}
	return settings.Drain.Delay
}

func TestTheComposeFile(t *testing.T) {
	t.Parallel()
	render := exec.Command("docker-compose", "-f", deployFile("compose/compose.yaml"), "config", "--format", "json")
	render.Env = append(os.Environ(), "MCP_GRPC_API_KEY="+apiKey, "MCP_GRPC_CLUSTER_KEY="+clusterKey)
	var project struct {
		Services map[string]struct {
			Build       struct{ Context, Target string }
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Source, Target string }
			Grace       string `json:"stop_grace_period"`
		}
	}
	check(t, json.Unmarshal(output(t, render), &project))
	upstreams := regexp.MustCompile(`server (\w+):50051`).FindAllStringSubmatch(string(must(os.ReadFile(project.Services["nginx"].Volumes[0].Source))), -1)
	if len(upstreams) != 3 {
		t.Fatalf("nginx balances %v", upstreams)
	}
	for _, upstream := range upstreams {
		name := upstream[1]
		service := project.Services[name]
		if service.Build.Context != harness.Root() {
			t.Fatalf("%s is built from %q", name, service.Build.Context)
		}
		c := image(t, service.Build.Target)
		// Only its own name resolves, so it must advertise that.
		c.Args, c.Hosts, c.Valkey = service.Command, []string{name, "valkey"}, project.Services["valkey"].Command
		for key, value := range service.Environment {
			c.Env = append(c.Env, key+"="+value)
		}
		for _, volume := range service.Volumes {
			c.Files[volume.Target] = string(must(os.ReadFile(volume.Source)))
			leavesTimeToDrain(t, must(time.ParseDuration(service.Grace)), c.Files[volume.Target])
		}
		c.try(t)
	}
}
