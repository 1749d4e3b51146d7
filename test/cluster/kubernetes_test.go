//go:build linux

package cluster_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// kubernetes is an API server and its etcd, on loopback. It has no node and no controller.
type kubernetes struct {
	t   *testing.T
	env []string
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", tls-server-name: kubernetes, certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
`

func startKubernetes(t *testing.T) kubernetes {
	dir, token := t.TempDir(), rand.Text()
	file := func(name, text string) string {
		write(t, filepath.Join(dir, name), text)
		return filepath.Join(dir, name)
	}
	store, peer, address := "http://"+freeAddress(), "http://"+freeAddress(), freeAddress()
	run(t, exec.Command("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	signer := x509.MarshalPKCS1PrivateKey(must(rsa.GenerateKey(rand.Reader, 2048)))
	key := file("accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: signer})))
	host, port, _ := net.SplitHostPort(address)
	server := run(t, exec.Command("kube-apiserver", "--etcd-servers", store, "--cert-dir", dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--token-auth-file", file("tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode", "RBAC",
		"--watch-cache=false", // which needs a newer etcd
		"--service-cluster-ip-range", "10.0.0.0/24", "--service-account-issuer", "https://localhost",
		"--service-account-key-file", key, "--service-account-signing-key-file", key))
	k := kubernetes{t, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "KUBECONFIG=" + file("kubeconfig", fmt.Sprintf(kubeconfig, address, token))}}
	server.await(t, "Serving securely", 1)
	var said []byte
	defer func() {
		if t.Failed() {
			t.Logf("the API server's last answer: %s", said)
		}
	}()
	harness.Until(t, "the API server is ready", func() bool {
		var err error
		said, err = k.command("", "kubectl", "get", "--raw", "/readyz").CombinedOutput()
		return err == nil
	})
	return k
}

func (k kubernetes) command(input string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(k.t.Context(), args[0], args[1:]...)
	cmd.Env, cmd.Stdin = k.env, strings.NewReader(input)
	return cmd
}

func (k kubernetes) run(input string, args ...string) string {
	k.t.Helper()
	return string(output(k.t, k.command(input, args...)))
}

// get returns the namespace's objects of some kinds, by KIND/NAME.
func (k kubernetes) get(kinds string) map[string]manifest {
	var list struct{ Items []manifest }
	check(k.t, json.Unmarshal([]byte(k.run("", "kubectl", "get", kinds, "-o", "json")), &list))
	all := map[string]manifest{}
	for _, m := range list.Items {
		all[m.Kind+"/"+m.Metadata.Name] = m
	}
	return all
}

// manifest has the fields that matter here, of every kind.
type manifest struct {
	Kind     string
	Metadata struct {
		Name       string
		Labels     map[string]string
		Generation int
	}
	Data map[string][]byte
	Spec struct {
		Selector       object
		ScaleTargetRef struct{ Name string }
		Ports          []struct{ Name, TargetPort any }
		Endpoints      []struct {
			Port, Path    string
			Authorization struct{ Credentials secretKey }
		}
		Rules []struct {
			HTTP struct {
				Paths []struct {
					Backend struct {
						Service struct {
							Name string
							Port struct{ Name string }
						}
					}
				}
			}
		}
		Template struct {
			Metadata struct{ Labels object }
			Spec     podSpec
		}
	}
}

type secretKey struct{ Name, Key string }

type podSpec struct {
	TerminationGracePeriodSeconds int
	Volumes                       []struct {
		Name   string
		Secret struct{ SecretName string }
	}
	Containers []struct {
		Args []string
		Env  []struct {
			Name, Value string
			ValueFrom   struct {
				FieldRef     struct{ FieldPath string }
				SecretKeyRef secretKey
			}
		}
		Ports []struct {
			Name          string
			ContainerPort int
		}
		ReadinessProbe, LivenessProbe struct{ HTTPGet struct{ Path, Port string } }
		VolumeMounts                  []struct{ Name, MountPath, SubPath string }
	}
}

// resolve returns the arguments and variables of a pod's container, as a kubelet would make them.
func (p podSpec) resolve(t *testing.T, all map[string]manifest) (args, env []string) {
	var references []string
	for _, v := range p.Containers[0].Env {
		value := strings.NewReplacer(references...).Replace(v.Value)
		if v.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			value = "127.0.0.9"
		}
		if ref := v.ValueFrom.SecretKeyRef; ref.Name != "" {
			value = string(all["Secret/"+ref.Name].Data[ref.Key])
		}
		if value == "" {
			t.Fatalf("%s has no value", v.Name)
		}
		env, references = append(env, v.Name+"="+value), append(references, "$("+v.Name+")", value)
	}
	for _, arg := range p.Containers[0].Args {
		args = append(args, strings.NewReplacer(references...).Replace(arg))
	}
	return args, env
}
