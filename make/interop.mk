# Tests against real peers. .ci/run installs the programs that they need.

.PHONY: test-interop

# Packages of the product whose tests have a part that needs other programs.
INTEROP_PACKAGES = $(sort $(addprefix ./,$(dir $(shell git grep -l '^//go:build.*interop' -- bridge cmd))))

test-interop: .bin/buf test/peers/$(NPM) test/browser/$(NPM) ## Run against real servers and clients, and run the manual's commands
	$(call needs,node python curl jq grpcurl chromium etcd valkey-server)
	go -C test test -count=1 ./interop ./manual
	go test -count=1 -tags interop $(INTEROP_PACKAGES)
