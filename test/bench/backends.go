//go:build linux

package main

// backEnd is one kind of server.
type backEnd struct {
	name, title string
	// tool is the name of its tool that returns the arguments.
	tool string
	// entry returns the server in the bridge's config, and argument the same as a peer takes it.
	entry    func(*lab) map[string]any
	argument func(*lab) string
}

var (
	onStdio = &backEnd{"stdio", "stdio", "echo",
		func(l *lab) map[string]any { return l.echoServer() },
		func(l *lab) string { return l.program("echo") }}
	onHTTP    = remote("http", "HTTP, JSON replies", func(l *lab) string { return "http://" + l.remote.http + "/json" })
	onEvents  = remote("sse", "HTTP, event streams", func(l *lab) string { return "http://" + l.remote.http + "/events" })
	onService = &backEnd{"service", "a gRPC service", "Echo_Echo",
		func(l *lab) map[string]any {
			return map[string]any{"url": "grpc://" + l.service.grpc, "methods": []string{"bench.Echo/Echo"}}
		},
		func(l *lab) string { return "grpc://" + l.service.grpc }}
	// A peer reaches the other bridge as any remote server.
	onBridge = &backEnd{"bridge", "another bridge", "echo",
		func(l *lab) map[string]any { return map[string]any{"url": "grpc://" + l.bridge.grpc + "/s"} },
		func(l *lab) string { return "http://" + l.bridge.http + "/mcp" }}

	backEnds = []*backEnd{onStdio, onHTTP, onEvents, onService, onBridge}
)

func remote(name, title string, url func(*lab) string) *backEnd {
	return &backEnd{name, title, "echo", func(l *lab) map[string]any { return map[string]any{"url": url(l)} }, url}
}

// startBackEnds starts the servers that are not a subject's own children.
func (l *lab) startBackEnds() (stop func(), err error) {
	stop = func() {
		for _, p := range []*process{l.service, l.remote, l.bridge} {
			if p != nil {
				p.stop()
			}
		}
	}
	l.service, err = l.startProgram("grpc-service", new(process), func(address string) []string { return []string{l.program("service"), address} })
	if err != nil {
		return stop, err
	}
	l.remote, err = l.startProgram("http-server", new(process), func(address string) []string { return []string{l.program("echo"), "-http", address} })
	if err != nil {
		return stop, err
	}
	shared := l.echoServer()
	shared["state"] = "shared"
	l.bridge, err = l.startBridge("other-bridge", map[string]any{"s": shared}, "")
	return stop, err
}
