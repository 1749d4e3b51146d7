# The benchmark and the fault run need Linux.

.PHONY: bench bench-smoke soak soak-short soak-race

bench: test/peers/$(NPM) ## Measure the bridge beside its peers; ARGS=-h lists the options
	cd test && go run ./bench $(ARGS)

bench-smoke: test/peers/$(NPM) ## Check that each subject of the benchmark runs and replies rightly
	cd test && go test ./bench/... && go run ./bench -smoke
	go test ./bridge -run '^$$' -bench 'LargeService/100$$' -benchtime 1x

SOAK_CALLS ?= 100000
SOAK_SEED ?= 1
soak: ## Make SOAK_CALLS mixed calls while servers and callers fail
	cd test && SOAK_CALLS=$(SOAK_CALLS) SOAK_SEED=$(SOAK_SEED) go test -count=1 -timeout=1h -v ./soak $(ARGS)

soak-short: ## The same, with few enough calls for CI
	$(MAKE) soak SOAK_CALLS=10000

soak-race: ## The short one, against a bridge built with the race detector
	go build -race -o .bin/mcp-grpc-race ./cmd/mcp-grpc
	MCPGRPC_TEST_BINARY=$(CURDIR)/.bin/mcp-grpc-race $(MAKE) soak-short ARGS='-run TestSoak'
