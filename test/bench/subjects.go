//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// subject is one way to call a server: the bridge or another program, with a front, a back end and perhaps a feature.
type subject struct {
	// other is nil for the bridge.
	other   *other
	front   *front
	backEnd *backEnd
	feature *feature
	// build, if set, is the path of another build of the bridge.
	build string
}

// other is a bare relay or a peer.
type other struct {
	name, title string
	front       *front
	backEnds    []*backEnd
	command     func(l *lab, s *subject, address string) ([]string, error)
	// relay says that it converts nothing, and foreign that it is not built here, so that it may fail at large sizes.
	relay, foreign bool
	// isolated says that it runs only where there is no network but loopback.
	isolated bool
}

var (
	grpcRelay = &other{
		name: "grpc-relay", title: "bare relay, grpc-go", front: grpcRelayFront, backEnds: []*backEnd{onStdio},
		command: own("baseline", "grpc"), relay: true,
	}
	httpRelay = &other{
		name: "http-relay", title: "bare relay, net/http", front: httpRelayFront, backEnds: []*backEnd{onStdio, onHTTP},
		command: own("baseline", "http"), relay: true,
	}
	sdk        = &other{name: "sdk", title: "Go SDK proxy", front: mcpFront, backEnds: backEnds, command: own("sdkproxy")}
	sdkOnStdio = &other{name: "sdk-stdio", title: "Go SDK proxy on stdio", front: stdioFront, backEnds: backEnds, command: own("sdkproxy")}
	vmcp       = &other{
		name: "vmcp", title: "ToolHive vmcp", front: mcpFront, backEnds: []*backEnd{onHTTP},
		command: vmcpCommand, foreign: true, isolated: true,
	}

	others = []*other{grpcRelay, httpRelay, sdk, sdkOnStdio, vmcp, {
		name: "supergateway", title: "supergateway", front: mcpFront, backEnds: []*backEnd{onStdio}, foreign: true, isolated: true,
		command: func(l *lab, _ *subject, address string) ([]string, error) {
			_, port, err := net.SplitHostPort(address)
			quoted := "'" + strings.ReplaceAll(l.program("echo"), "'", `'\''`) + "'" // it goes through a shell
			return npm(l, "supergateway", "--stdio", "exec "+quoted, "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", port), err
		},
	}, {
		name: "mcp-proxy", title: "mcp-proxy", front: mcpFront, backEnds: []*backEnd{onStdio}, foreign: true,
		command: func(l *lab, _ *subject, address string) ([]string, error) {
			host, port, err := net.SplitHostPort(address)
			return npm(l, "mcp-proxy", "--host", host, "--port", port, "--", l.program("echo")), err
		},
	}}
)

// allSubjects returns every front against every back end, with the other programs for each, and then the features.
func allSubjects() (all []*subject) {
	for _, b := range backEnds {
		for _, f := range fronts {
			all = append(all, &subject{front: f, backEnd: b})
		}
		for _, o := range others {
			if slices.Contains(o.backEnds, b) {
				all = append(all, &subject{other: o, front: o.front, backEnd: b})
			}
		}
	}
	for _, feature := range features {
		for _, f := range feature.fronts {
			all = append(all, &subject{front: f, backEnd: onStdio, feature: feature})
		}
		if feature.inSDK {
			all = append(all, &subject{other: sdk, front: sdk.front, backEnd: onStdio, feature: feature})
		}
	}
	return all
}

// withBuilds returns the subjects, with a copy of each of the bridge's for each other build.
func withBuilds(subjects []*subject, builds []string) (all []*subject) {
	for _, s := range subjects {
		all = append(all, s)
		for _, build := range builds {
			if s.other == nil {
				all = append(all, &subject{front: s.front, backEnd: s.backEnd, feature: s.feature, build: build})
			}
		}
	}
	return all
}

// name is FRONT/BACKEND or PROGRAM/BACKEND, with a feature in the place of the back end.
func (s *subject) name() string {
	way, to := s.front.name, s.backEnd.name
	if s.other != nil {
		way = s.other.name
	}
	if s.feature != nil {
		to = s.feature.name
	}
	if s.build != "" {
		way += "@" + filepath.Base(s.build)
	}
	return way + "/" + to
}

func (s *subject) fileName() string { return strings.ReplaceAll(s.name(), "/", "-") }
func (s *subject) isForeign() bool  { return s.other != nil && s.other.foreign }

// takes reports whether the subject is measured with a load.
func (s *subject) takes(in *load) bool {
	switch {
	case in.isSmall():
		return true
	case in == bulk:
		return s.name() == "struct/stdio" || s.name() == "json/stdio"
	}
	return (s.feature == nil || !s.feature.onlySmall) && (s.front != typedFront || in != rows) // the typed method has no field for rows
}

// peer returns the name of the fastest peer that does the subject's job, or the job without its feature.
func (s *subject) peer() string {
	peer := subject{other: sdk, front: mcpFront, backEnd: s.backEnd}
	if s.front == stdioFront {
		peer.other = sdkOnStdio
	}
	if s.feature != nil && s.feature.inSDK {
		peer.feature = s.feature
	}
	return peer.name()
}

func (s *subject) call(in *load) toolCall {
	c := toolCall{payload: in.payload, tool: s.backEnd.tool, listed: s.backEnd.tool}
	if s.other == vmcp {
		c.listed = "s_" + c.tool
	}
	if s.feature != nil && s.feature.request != nil {
		s.feature.request(&c)
	}
	return c
}

// start runs the subject's program. With a prefix, that writes profiles.
func (s *subject) start(l *lab, prefix string) (*process, error) {
	p := &process{profile: prefix, onStdio: s.front == stdioFront, build: s.build}
	if s.other != nil {
		var failed error
		p, err := l.startProgram(s.fileName(), p, func(address string) (command []string) {
			command, failed = s.other.command(l, s, address)
			return command
		})
		return p, cmp.Or(failed, err)
	}
	server := s.backEnd.entry(l)
	switch {
	case s.feature != nil:
		server = l.echoServer(s.feature.arguments...)
	case s.front == modernFront && s.backEnd == onStdio:
		server = l.echoServer("-era", "modern")
	}
	config := map[string]any{"mcpServers": map[string]any{"s": server}}
	if s.feature != nil && s.feature.configure != nil {
		if err := s.feature.configure(l, p, config); err != nil {
			return nil, err
		}
	}
	return l.startConfigured(s.fileName(), p, config)
}

// own returns the command of one of the benchmark's programs: its arguments, its address and its server.
func own(program string, args ...string) func(*lab, *subject, string) ([]string, error) {
	return func(l *lab, s *subject, address string) ([]string, error) {
		command := slices.Concat([]string{l.program(program)}, args, []string{address, s.backEnd.argument(l)})
		if s.feature != nil {
			command = append(command, s.feature.arguments...)
		}
		return command, nil
	}
}

func npm(l *lab, program string, args ...string) []string {
	return append([]string{"node", filepath.Join(l.root, "test", "peers", "node_modules", ".bin", program)}, args...)
}

func vmcpCommand(l *lab, s *subject, address string) ([]string, error) {
	type object = map[string]any
	config, _ := json.Marshal(object{ // it holds only strings
		"name": "bench", "groupRef": "bench",
		"backends":     []object{{"name": "s", "url": s.backEnd.argument(l), "transport": "streamable-http"}},
		"incomingAuth": object{"type": "anonymous"},
		"outgoingAuth": object{"source": "inline", "default": object{"type": "unauthenticated"}},
		"aggregation":  object{"conflictResolution": "prefix", "conflictResolutionConfig": object{"prefixFormat": "{workload}_"}},
	})
	path := filepath.Join(l.work, "vmcp.yaml")
	host, port, _ := net.SplitHostPort(address) // a listener gave it
	command := []string{"env", "TOOLHIVE_SKIP_UPDATE_CHECK=true", "HOME=" + l.work, l.vmcp, "serve", "--config", path, "--host", host, "--port", port}
	return command, os.WriteFile(path, config, 0o600)
}
