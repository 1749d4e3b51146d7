.PHONY: test-cluster

test-cluster: ## Test three replicas, the deployment files, the dashboard and the alerts (Linux, with user namespaces)
	$(call needs,nginx tini valkey-server docker-compose helm kubectl kube-apiserver etcd prometheus)
	cd test && go test -count=1 ./cluster
