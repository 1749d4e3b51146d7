# `make test` needs only Go. Other targets say what else they need.

.DEFAULT_GOAL := build
.PHONY: build test lint lint-go fuzz help

# The race detector needs a C compiler.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

build: ## Build .bin/mcp-grpc
	go build -o .bin/mcp-grpc ./cmd/mcp-grpc

# Some tests build the command. With that cached, they do not starve the others.
test: build ## Run the tests
	go test $(RACE) -timeout 20m ./...

lint: lint-go lint-proto ## Lint the Go code and the contract

lint-go: .bin/golangci-lint
	go vet ./...
	for module in $(dir $(shell git ls-files go.mod '*/go.mod' ':!tools')); do \
		(cd $$module && $(CURDIR)/.bin/golangci-lint run --config $(CURDIR)/.golangci.yml ./...) || exit 1; \
	done

# `make lint` vets the code. Here vet would go over every instrumented dependency again.
FUZZTIME ?= 5s
fuzz: ## Run each fuzz target for FUZZTIME
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go -C "$$(dirname $$file)" test -vet=off -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s || exit 1; \
	done

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

# golangci-lint's makers advise against sharing a module graph with other tools.
GOLANGCI_LINT_VERSION := v2.15.0
.bin/golangci-lint:
	GOBIN=$(CURDIR)/.bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# $(call needs,PROGRAMS) stops a target that lacks one.
needs = @for program in $(1); do \
	command -v $$program >/dev/null || { echo "make $@ needs $$program on PATH; .ci/run shows where to get it" >&2; exit 1; }; \
done

NPM := node_modules/.package-lock.json
%/$(NPM): %/package-lock.json
	$(call needs,npm)
	npm ci --prefix $* --no-audit --no-fund

include make/*.mk
