# Archives, and the checks that guard what has been released.

.PHONY: dist compatible vulncheck test-release test-compatible

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64 windows_arm64
MODULE := github.com/mcp-grpc/mcp-grpc
# The last release before this commit, so that a release is not compared with itself.
RELEASED = $(or $(shell git log -1 --format=%H HEAD^ -- .ci/released 2>/dev/null),HEAD)

# syft reads the modules from a binary, and their licences from Go's module cache. It needs no network.
SYFT = SYFT_CHECK_FOR_APP_UPDATE=false SYFT_GOLANG_SEARCH_LOCAL_MOD_CACHE_LICENSES=true \
	SYFT_GOLANG_LOCAL_MOD_CACHE_DIR="$$(go env GOMODCACHE)" syft

dist: ## Build archives, their SBOMs and checksums into dist/
	$(call needs,zip shasum syft)
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=mcp-grpc_$(VERSION)_$$platform; \
		CGO_ENABLED=0 GOOS=$${platform%_*} GOARCH=$${platform#*_} go build -trimpath -o dist/$$name/ \
			-ldflags '-s -w -X $(MODULE)/bridge/internal/mcp/version.release=$(VERSION)' ./cmd/mcp-grpc; \
		$(SYFT) scan --quiet file:$$(echo dist/$$name/mcp-grpc*) --source-name mcp-grpc --source-version $(VERSION) \
			--output spdx-json=dist/$$name.spdx.json; \
		cp LICENSE README.md CHANGELOG.md dist/$$name.spdx.json dist/$$name/; \
		case $$platform in \
			windows_*) (cd dist && zip -qr $$name.zip $$name) ;; \
			*) tar -C dist -czf dist/$$name.tar.gz $$name ;; \
		esac; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 mcp-grpc_* > SHA256SUMS

test-release: .bin/buf test/peers/$(NPM) ## Install from an archive and with go install, and run both directions and the walkthrough
	$(call needs,git node npm python curl grpcurl syft)
	go -C test test -count=1 ./release

compatible: .bin/buf .bin/apidiff ## Check the proto and the Go API against the last release
	set -e; old=$$(mktemp -d); trap 'rm -rf $$old' EXIT; \
	git archive $(RELEASED) | tar -x -C $$old; \
	.bin/buf breaking --against $$old; \
	test ! -d $$old/$(CLUSTER)/proto || .bin/buf breaking $(CLUSTER)/proto --against $$old/$(CLUSTER)/proto; \
	(cd $$old && $(CURDIR)/.bin/apidiff -m -w api $(MODULE) 2>/dev/null); \
	breaks=$$(.bin/apidiff -m -incompatible $$old/api $(MODULE) 2>/dev/null); \
	test -z "$$breaks" || { echo "$$breaks"; exit 1; }

test-compatible: ## Run the last release's binary against this one: as a client, a back end and a replica, and open what it stores
	$(call needs,valkey-server)
	set -e; old=$$(mktemp -d); trap 'rm -rf $$old' EXIT; \
	git archive $(RELEASED) | tar -x -C $$old; \
	go -C $$old build -o mcp-grpc ./cmd/mcp-grpc; \
	MCPGRPC_RELEASED_BINARY=$$old/mcp-grpc go -C test test -count=1 ./compatible $(ARGS)

vulncheck: ## Look for known vulnerabilities, if their database can be reached
	@if curl -fsS --max-time 10 -o /dev/null https://vuln.go.dev/index/db.json 2>/dev/null; then \
		go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...; \
	else echo "govulncheck was not run: its database cannot be reached"; fi

.bin/apidiff:
	GOBIN=$(CURDIR)/.bin go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
