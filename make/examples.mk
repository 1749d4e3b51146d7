# The clients in examples/. docs/clients.md lists the programs that each one needs.

.PHONY: examples examples-proto examples-python examples-typescript examples-java test-examples lint-examples

examples: examples-python examples-typescript examples-java ## Generate the code that the examples use

examples-proto: build
	rm -rf examples/demo-proto
	.bin/mcp-grpc proto --out examples/demo-proto >/dev/null

examples-python: examples-proto .bin/buf
	rm -rf examples/python/mcpgrpc
	cd examples/python && $(CURDIR)/.bin/buf generate

examples-typescript: examples-proto .bin/buf examples/typescript/node_modules/.package-lock.json
	cd examples/typescript && $(CURDIR)/.bin/buf generate

examples-java: .bin/buf
	cd examples/java && $(CURDIR)/.bin/buf generate

examples/typescript/node_modules/.package-lock.json tools/eslint/node_modules/.package-lock.json: %/node_modules/.package-lock.json: %/package-lock.json
	npm ci --prefix $* --no-audit --no-fund

test-examples: examples ## Run every example against a live bridge (needs Node, Python, Java and grpcurl)
	MCPGRPC_TEST_BINARY=$(CURDIR)/.bin/mcp-grpc go -C test test -count=1 ./examples

sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

lint-examples: examples-python examples-typescript tools/eslint/node_modules/.package-lock.json ## Lint all Python, JavaScript and TypeScript
	ruff check $(call sources,'*.py')
	ruff format --diff $(call sources,'*.py')
	cd examples/python && mypy --cache-dir $(CURDIR)/.cache/mypy
	tools/eslint/node_modules/.bin/eslint --config tools/eslint/eslint.config.js --max-warnings 0 $(call sources,'*.js' '*.mjs' '*.cjs' '*.ts')
	examples/typescript/node_modules/.bin/tsc --project examples/typescript
