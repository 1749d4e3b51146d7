//go:build linux

package cluster_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

const (
	someImage      = "image=mcp-grpc:runtimes"
	valkeyPassword = "thevalkeypasswordofthistest"
	everyKind      = "deployment,service,secret,pdb,hpa,ingress,servicemonitor,pvc"
)

func TestTheChart(t *testing.T) {
	k := startKubernetes(t)
	chart := deployFile("helm")
	k.run("", "kubectl", "apply", "-f", "testdata/servicemonitor-crd.yaml")
	k.run("", "kubectl", "wait", "--for=condition=Established", "-f", "testdata/servicemonitor-crd.yaml")
	k.run("", "kubectl", "create", "serviceaccount", "default")
	k.run("", "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	k.run("", "kubectl", "create", "secret", "generic", "mcp-grpc", "--from-literal=api-key="+apiKey, "--from-literal=cluster-key="+clusterKey,
		"--from-literal=valkey-password="+valkeyPassword, "--from-literal=metrics-key=the-metrics-key-of-this-test")

	// An unknown field is an error here, and so is a pod that the restricted standard would refuse.
	for _, values := range []string{
		"{}",
		"{valkey: {enabled: false}, config: {tls: {certFile: a, keyFile: b}}, serviceMonitor: {enabled: true, tlsConfig: {serverName: a}}}",
		"{valkey: {persistence: {enabled: false}}, config: null, replicas: 1}",
		"{valkey: {persistence: {existingClaim: old}}, secretName: '123'}",
		string(must(os.ReadFile("testdata/every-option.yaml"))),
		valuesOfTheGuide(t),
	} {
		rendered := k.run(values, "helm", "template", strings.Repeat("n", 53), chart, "--set", someImage, "--values", "-")
		k.run(rendered, "kubectl", "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")
	}

	upgrade := func(more ...string) map[string]manifest {
		k.run("", append([]string{"helm", "upgrade", "--install", "mcp-grpc", chart, "--set", someImage, "--values", "testdata/every-option.yaml"}, more...)...)
		return k.get(everyKind)
	}
	all := upgrade()
	checkReferences(t, all)
	if open := k.run("", "kubectl", "get", "deployment,configmap", "-o", "json"); strings.Contains(open, "a-secret-in-the-values") {
		t.Error("the config is in an object that is no Secret")
	}
	generations := func(all map[string]manifest) string {
		return fmt.Sprint(all["Deployment/mcp-grpc"].Metadata.Generation, all["Deployment/mcp-grpc-valkey"].Metadata.Generation)
	}
	if got := generations(upgrade()); got != "1 1" {
		t.Errorf("an upgrade that changes nothing gives the generations %s", got)
	}
	if got := generations(upgrade("--set", "config.log.level=debug")); got != "2 1" {
		t.Errorf("a new config must replace the bridge's pods alone, and gives the generations %s", got)
	}
	k.run("", "helm", "uninstall", "mcp-grpc")
	left := k.get("secret,pvc")
	if _, kept := left["PersistentVolumeClaim/mcp-grpc-valkey"]; !kept || !reflect.DeepEqual(left["Secret/mcp-grpc"], all["Secret/mcp-grpc"]) {
		t.Errorf("the keys or the volume did not last: %v", left)
	}
	podOf(t, all).try(t)
}

func valuesOfTheGuide(t *testing.T) string {
	guide := must(os.ReadFile(filepath.Join(harness.Root(), "docs", "deployment.md")))
	found := regexp.MustCompile(`(?s)cat > values.yaml <<'EOF'\n(.*?)\nEOF\n`).FindSubmatch(guide)
	if found == nil {
		t.Fatal("the guide has no values.yaml")
	}
	return string(found[1])
}

// checkReferences checks the names and selectors that an API server takes on trust.
func checkReferences(t *testing.T, all map[string]manifest) {
	same := func(what string, got, want any) {
		if !reflect.DeepEqual(must(json.Marshal(got)), must(json.Marshal(want))) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
	}
	for _, name := range []string{"mcp-grpc", "mcp-grpc-valkey"} {
		template, service := all["Deployment/"+name].Spec.Template, all["Service/"+name].Spec
		same("the selector of "+name, service.Selector, template.Metadata.Labels)
		for i, port := range template.Spec.Containers[0].Ports {
			same("a port of "+name, []any{service.Ports[i].Name, service.Ports[i].TargetPort}, []string{port.Name, port.Name})
		}
	}
	same("the budget", all["PodDisruptionBudget/mcp-grpc"].Spec.Selector["matchLabels"], all["Deployment/mcp-grpc"].Spec.Template.Metadata.Labels)
	same("the autoscaler", all["HorizontalPodAutoscaler/mcp-grpc"].Spec.ScaleTargetRef.Name, "mcp-grpc")
	for label, value := range all["ServiceMonitor/mcp-grpc"].Spec.Selector["matchLabels"].(object) {
		same("the monitor's "+label, value, all["Service/mcp-grpc"].Metadata.Labels[label])
	}
	same("the monitor's port", all["ServiceMonitor/mcp-grpc"].Spec.Endpoints[0].Port, "http")
	for _, port := range []string{"http", "grpc"} {
		backend := all["Ingress/mcp-grpc-"+port].Spec.Rules[0].HTTP.Paths[0].Backend.Service
		same("an Ingress", backend.Name+":"+backend.Port.Name, "mcp-grpc:"+port)
	}
}

// podOf returns the bridge's container, from the objects that the API server holds.
func podOf(t *testing.T, all map[string]manifest) container {
	pod := all["Deployment/mcp-grpc"].Spec.Template.Spec
	bridge, c := pod.Containers[0], image(t, "runtimes")
	args, env := pod.resolve(t, all)
	c.Args, c.Env = args, append(c.Env, env...)
	c.Valkey, _ = all["Deployment/mcp-grpc-valkey"].Spec.Template.Spec.resolve(t, all)
	c.Hosts, c.ValkeyPassword = []string{all["Service/mcp-grpc-valkey"].Metadata.Name}, valkeyPassword
	c.HTTPPort, c.Ready, c.Live = 0, bridge.ReadinessProbe.HTTPGet.Path, bridge.LivenessProbe.HTTPGet.Path
	for _, port := range bridge.Ports {
		if port.Name == bridge.ReadinessProbe.HTTPGet.Port {
			c.HTTPPort = port.ContainerPort
		}
	}
	scrape := all["ServiceMonitor/mcp-grpc"].Spec.Endpoints[0]
	key := scrape.Authorization.Credentials
	c.Metrics, c.MetricsKey = scrape.Path, string(all["Secret/"+key.Name].Data[key.Key])
	for _, mount := range bridge.VolumeMounts {
		for _, volume := range pod.Volumes {
			if text := string(all["Secret/"+volume.Secret.SecretName].Data[mount.SubPath]); volume.Name == mount.Name && text != "" {
				c.Files[mount.MountPath] = text
				c.Lingers = leavesTimeToDrain(t, time.Duration(pod.TerminationGracePeriodSeconds)*time.Second, text) > 0
			}
		}
	}
	if !c.Lingers {
		t.Error("the config has no drain.delay")
	}
	return c
}

func TestTheChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	for value, cause := range map[string]string{
		"autoscaling.enabled=true,replicas=11":                                   "autoscaling.maxReplicas",
		"serviceMonitor.enabled=true,config.auth.oidc.issuer=https://id.example": "needs config.rules",
		"image=":                         "set image",
		"ingress.enabled=true":           "needs ingress.host",
		"valkey.persistance.enabled=yes": "persistance",
		"config.drain.grace=1h":          "drain.graceSeconds",
		"config.cluster.redis=redis://a": "redis-url",
	} {
		cmd := exec.Command("helm", "template", deployFile("helm"), "--set", someImage, "--set", value)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		if text, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(text), cause) {
			t.Errorf("%s: %v, and no %q in %.300s", value, err, cause, text)
		}
	}
}

func TestTheChartAddsTheDemoOnlyToAConfigWithNoServers(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]bool{
		"config.log.level=debug":        true,
		"config.mcpServers.a.command=a": false,
		"config.servers.a.command=a":    false,
	} {
		if config := renderedConfig(t, value); strings.Contains(config, "demo") != want {
			t.Errorf("%s gives the config:\n%s", value, config)
		}
	}
}

func TestTheChartsMetricsKeyCallsNoTool(t *testing.T) {
	t.Parallel()
	const appKey, metricsKey = "the-key-of-an-application", "the-metrics-key-of-this-test"
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(renderedConfig(t, "serviceMonitor.enabled=true,drain.delaySeconds=1")), 0o600); err != nil {
		t.Fatal(err)
	}
	searched := "PATH=" + filepath.Dir(harness.Binary(t)) + ":" + os.Getenv("PATH")
	p := harness.Serve(t, []string{searched, "MCP_GRPC_API_KEY=" + appKey, "METRICS_KEY=" + metricsKey}, "--config", path)
	for key, want := range map[string]int{appKey: http.StatusOK, metricsKey: http.StatusNotFound} {
		if status, text := p.Fetch(t, http.MethodPost, "/tools/demo/add", `{"a": 1, "b": 2}`, "Authorization", "Bearer "+key); status != want {
			t.Errorf("%s got %d: %s", key, status, text)
		}
	}
}

func renderedConfig(t *testing.T, values string) string {
	cmd := exec.Command("helm", "template", deployFile("helm"), "--set", someImage, "--set", values)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	encoded := regexp.MustCompile(`config.yaml: (\S+)`).FindSubmatch(must(cmd.Output()))[1]
	return string(must(base64.StdEncoding.DecodeString(string(encoded))))
}
