package bridge_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	pb "github.com/mcp-grpc/mcp-grpc/gen/mcpgrpc/v1"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
)

// startRevocable starts a bridge that ann and bob may call, until removeAnn.
func startRevocable(t *testing.T, revision string) (r *rig, removeAnn func()) {
	var cfg *bridge.Config
	r = startOne(t, revision, func(c *bridge.Config, _ *config.Server) {
		cfg, c.StateDir = c, t.TempDir()
		c.Auth.APIKeys = map[string]string{"ann": annsKey, "bob": bobsKey}
	})
	return r, func() {
		cfg.Auth.APIKeys = map[string]string{"bob": bobsKey}
		equal(t, r.Reload(*cfg), nil)
	}
}

func TestARemovedKeyStartsNoCallOnItsStream(t *testing.T) {
	eachEra(t, func(t *testing.T, revision string) {
		r, removeAnn := startRevocable(t, modern)
		ann, bob := r.connect("grpc", revision, "", annsKey), r.connect("grpc", revision, "", bobsKey)
		var running sync.WaitGroup
		running.Go(func() {
			response := ann.request(r.ctx, "tools/call", object{"name": "slow", "arguments": object{"ms": 500, "tag": "finished"}})
			equal(t, str(response, "result", "content", 0, "text"), "finished")
		})
		r.journal.Await(t, "run slow", 1)
		removeAnn()
		contains(t, encode(ann.request(r.ctx, "tools/call", object{"name": "echo"})), "UNAUTHENTICATED")
		running.Wait()
		ann.workers.Wait() // the stream ends
		equal(t, r.runs("echo"), 0)
		bob.result("tools/call", `{"name":"echo"}`)
	})
}

func TestARemovedKeyEndsItsWatches(t *testing.T) {
	t.Parallel()
	r, removeAnn := startRevocable(t, modern)
	ann, conn := r.as(annsKey), r.Dial(t)
	watch := must(r.tools.WatchTools(ann.ctx, &pb.WatchToolsRequest{Server: "s"}))(t)
	must(watch.Recv())(t)
	describe := must(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ann.ctx))(t)
	list := &reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}
	equal(t, describe.Send(list), nil)
	must(describe.Recv())(t)
	asked := must(r.tools.CallToolInteractive(ann.ctx))(t)
	equal(t, asked.Send(&pb.CallToolInteractiveRequest{Step: &pb.CallToolInteractiveRequest_Call{Call: request("ask", "", formOnly)}}), nil)
	question := must(asked.Recv())(t).GetQuestion()

	open := func(method, path, body string, headers ...string) *http.Response {
		headers = append(headers, "Authorization", "Bearer "+annsKey, "Accept", "application/json, text/event-stream")
		response := must(r.Do(r.ctx, method, path, body, headers...))(t)
		t.Cleanup(func() { _ = response.Body.Close() })
		equal(t, response.StatusCode, http.StatusOK)
		return response
	}
	session := open("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"`+legacy+`"}}`).Header.Get("Mcp-Session-Id")
	onHTTP := map[string]*http.Response{
		"REST":     open("GET", "/v1/servers/s/tools:watch", ""),
		"legacy":   open("GET", "/mcp", "", "Mcp-Session-Id", session),
		"HTTP+SSE": open("GET", "/mcp", ""),
		"modern": open("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},
			"_meta":{"io.modelcontextprotocol/protocolVersion":"`+modern+`","io.modelcontextprotocol/clientCapabilities":{}}}}`,
			"Mcp-Protocol-Version", modern, "Mcp-Method", "subscriptions/listen"),
	}

	removeAnn()
	for name, response := range onHTTP {
		rest, err := io.ReadAll(response.Body)
		equal(t, err, nil)
		if name == "REST" || name == "modern" { // the others have no way to say why
			contains(t, string(rest), "UNAUTHENTICATED")
		}
	}
	equal(t, reasonOf(must(watch.Recv())(t).GetError()), "UNAUTHENTICATED")
	equal(t, describe.Send(list), nil)
	_, err := describe.Recv()
	wantReason(t, err, "UNAUTHENTICATED")
	equal(t, asked.Send(answerStep(question.GetId(), fromJSON(ada, new(pb.InputResponse)))), nil)
	for err = nil; err == nil; {
		_, err = asked.Recv()
	}
	wantReason(t, err, "UNAUTHENTICATED")
}

func TestAStreamEndsWithItsJWT(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}}))
	}))
	defer issuer.Close()
	cfg := harness.One(harness.Server(modern))
	cfg.Auth.JWT = config.JWT{Issuer: issuer.URL, JWKSURL: issuer.URL, Audience: "bridge"}
	r := start(t, cfg)
	<-r.Ready()
	expiry := time.Unix(time.Now().Unix()+3, 0)
	claims := encode(object{"iss": issuer.URL, "aud": "bridge", "sub": "ann", "exp": expiry.Unix()})
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil))(t)
	h := r.connect("grpc", modern, "", must(must(signer.Sign([]byte(claims)))(t).CompactSerialize())(t))
	response := h.request(r.ctx, "tools/call", object{"name": "echo"})
	if at(response, "result") == nil && time.Now().Before(expiry) {
		t.Fatalf("before the token expired: %v", response)
	}
	h.workers.Wait()
	equal(t, time.Now().Before(expiry), false)
	contains(t, encode(h.request(r.ctx, "tools/call", object{"name": "echo"})), "UNAUTHENTICATED")
}
