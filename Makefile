.PHONY: build generate test lint demo e2e

build: ## Build bin/stagger-operator and bin/kubectl-stagger.
	go build -o bin/ ./operator/cmd/stagger-operator ./operator/cmd/kubectl-stagger

generate: ## Regenerate the CRDs and the deep-copy functions.
	scripts/generate

# The programs come first so that a first download or build counts against no test's time limit.
# No result is cached, because Go cannot see the programs and manifests that tests run.
test: build ## Run all tests but e2e, against a real control plane. Needs neither root nor Docker.
	go run ./internal/cmd/cluster-tools >/dev/null
	go test -count=1 -timeout 20m ./...

lint: ## Run go vet, golangci-lint and shellcheck.
	scripts/lint

demo: ## Start a local cluster and show Stagger at work.
	go build -o bin/ ./tests/demo
	bin/demo

e2e: ## Run the operator and the example controller as real pods. Needs Linux and root.
	scripts/e2e
