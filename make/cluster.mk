.PHONY: test-cluster

test-cluster: ## Test three replicas and the deployment files (Linux, with user namespaces)
	$(call needs,nginx tini valkey-server kubectl docker-compose)
	cd test && go test -count=1 ./cluster
