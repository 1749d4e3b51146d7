# Generates gen/ from proto/, and the code of the replicas' own proto. Tools are built into .bin/ on first use.

# A plugin's version is that of the runtime which the product links, so that the
# two cannot drift apart. The gRPC plugin is a module of its own.
module_version = $(shell go list -m -f '{{.Version}}' $(1))
PROTOC_GEN_GO_GRPC_VERSION := v1.6.2
GATEWAY := github.com/grpc-ecosystem/grpc-gateway/v2
PROTOC_PLUGINS := $(addprefix .bin/protoc-gen-,go go-grpc grpc-gateway openapiv2)
CLUSTER := bridge/internal/middleware/cluster

.PHONY: generate lint-proto

generate: .bin/buf $(PROTOC_PLUGINS) ## Regenerate gen/ from proto/
	.bin/buf build # stops here, with gen/ whole, if the contract does not compile
	rm -rf gen/mcpgrpc gen/gateway gen/openapi/*.json
	.bin/buf generate
	.bin/buf generate $(CLUSTER)/proto --template $(CLUSTER)/proto/buf.gen.yaml
	.bin/buf generate test/bench/service/echopb --template $(CLUSTER)/proto/buf.gen.yaml

lint-proto: .bin/buf ## Lint the contract and check its formatting
	.bin/buf lint
	.bin/buf format --diff --exit-code
	.bin/buf lint $(CLUSTER)/proto
	.bin/buf format $(CLUSTER)/proto --diff --exit-code

.bin/buf: tools/go.mod
	go -C tools build -o $(CURDIR)/$@ github.com/bufbuild/buf/cmd/buf
	@touch $@

.bin/protoc-gen-go: go.mod
	GOBIN=$(CURDIR)/.bin go install google.golang.org/protobuf/cmd/protoc-gen-go@$(call module_version,google.golang.org/protobuf)

.bin/protoc-gen-go-grpc: make/generate.mk
	GOBIN=$(CURDIR)/.bin go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@$(PROTOC_GEN_GO_GRPC_VERSION)

.bin/protoc-gen-grpc-gateway .bin/protoc-gen-openapiv2: go.mod
	GOBIN=$(CURDIR)/.bin go install $(GATEWAY)/$(@F)@$(call module_version,$(GATEWAY))
