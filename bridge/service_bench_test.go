package bridge_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/mcp-grpc/mcp-grpc/bridge"
	"github.com/mcp-grpc/mcp-grpc/bridge/config"
	"github.com/mcp-grpc/mcp-grpc/internal/harness"
	"github.com/mcp-grpc/mcp-grpc/internal/testservice"
)

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkLargeService times a bridge from its start to the end of its first tool list, with
// .proto source to compile. There are ten types for each method, and each reaches all the others.
func BenchmarkLargeService(b *testing.B) {
	service := testservice.Start(b, "")
	for _, methods := range []int{100, 1000} {
		b.Run(fmt.Sprint(methods), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "big.proto")
			equal(b, os.WriteFile(path, []byte(testservice.LargeAPI(methods, 10*methods)), 0o600), nil)
			cfg := harness.One(config.Server{URL: service.URL, Methods: []string{"*"}, Descriptors: []string{path}})
			cfg.Log.Level = "warn"
			before := liveHeap()
			b.ReportAllocs()
			for b.Loop() {
				running := must(bridge.New(cfg))(b)
				report := must(running.Check(b.Context()))(b)[0]
				b.StopTimer()
				equal(b, report.Tools, methods)
				b.ReportMetric(float64(report.ToolBytes)/1e6, "list-MB")
				b.ReportMetric((liveHeap()-before)/1e6, "held-MB")
				equal(b, running.Shutdown(b.Context()), nil)
				b.StartTimer()
			}
		})
	}
}
