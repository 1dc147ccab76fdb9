.PHONY: race bench build generate test test-quick chaos lint demo local-cluster e2e dist push
.PHONY: test-integration-1 test-integration-2 test-others

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo "v0.0.0-g$$(git describe --always --dirty --exclude '*' 2>/dev/null)")
REGISTRY ?= stagger.local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGES ?= stagger-operator stagger-proxy example-controller
# Where the plugin's archives will be served from, for the krew manifest.
DOWNLOAD_URL ?= https://github.com/stagger-operator/stagger/releases/download/$(VERSION)
# How long the tests of one package may take.
TEST_TIMEOUT ?= 30m

# Numbers of namespaces: beside the floor and the baseline, and for Stagger alone.
SIZES ?= 200
GROWTH ?=
# Numbers of namespaces for the measurements of a chart and of sleep.
CHART ?= 200
SLEEP ?= 1000
# Empty to leave out the measurements of the proxy.
PROXY ?= yes
# The measurements on a real kubelet, which need root.
KUBELET ?= $(if $(PROXY),pod-start) gap footprint

build: ## Build the operator, the program that renders its charts, the proxy and the plugin into bin/.
	go build -o bin/ $(addprefix ./operator/cmd/,stagger-operator stagger-renderer stagger-proxy kubectl-stagger)

generate: ## Regenerate the CRDs, the deep-copy functions and the API reference.
	scripts/generate

# The programs come first so that a first download or build counts against no test's time limit.
# Fewer garbage collections save the control planes and the linker much time.
test: export GOGC ?= 400
test: build ## Run all tests but e2e, against a real control plane. Needs neither root nor Docker.
	go run ./scripts/cluster-tools >/dev/null
	$(MAKE) --no-print-directory --keep-going --jobs 3 test-integration-1 test-integration-2 test-others

# No result is cached, because Go cannot see the programs and manifests that tests run. make lint runs go vet.
GO_TEST = go test -vet=off -count=1 -timeout $(TEST_TIMEOUT)

# What a test leaves in its cluster slows the later ones down, so each half has a cluster of its own.
FIRST_HALF = '^TestA[A-T]'
test-integration-1:
	$(GO_TEST) ./tests/integration -parallel 6 -run $(FIRST_HALF)
test-integration-2:
	$(GO_TEST) ./tests/integration -parallel 6 -skip $(FIRST_HALF)

# Three packages run at once even on two cores, because the cluster tests often wait. The longest starts first.
test-others:
	packages=$$(go list ./...) && $(GO_TEST) -p 3 ./tests/chaos $$(echo "$$packages" | grep -v '/tests/integration$$')

test-quick: ## Run the tests of the code that decides and renders. Needs no cluster.
	go test -vet=off ./internal/... ./pkg/window ./pkg/channel $(patsubst %,./operator/internal/%/...,model decide render kube/cache kube/queue ui/explain)

race: ## Run the tests with the race detector, in the operator's program too.
	GOFLAGS="$$(go env GOFLAGS) -race" $(MAKE) test TEST_TIMEOUT=90m

chaos: build ## Run the long forms of the fault test and the simulation. STAGGER_CHAOS_SEED repeats a run's edits and faults.
	STAGGER_CHAOS=long go test -count=1 -timeout 60m -v ./tests/chaos
	go test -count=1 ./operator/internal/decide/plan -histories 512

bench: ## Measure Stagger beside the floor and a baseline. Needs Linux.
	go build -o bin/ ./tests/bench
	bin/bench $(if $(SIZES),--sizes $(SIZES)) $(if $(GROWTH),--growth $(GROWTH)) $(if $(CHART),--chart $(CHART)) $(if $(SLEEP),--sleep $(SLEEP)) $(if $(PROXY),--proxy) $(if $(RUNS),--runs $(RUNS)) $(BENCH_FLAGS)
	for name in $(KUBELET); do if [ "$$(id -u)" = 0 ]; then scripts/e2e --$$name || exit; else echo "Not measured without root: $$name"; fi; done

lint: ## Run go vet, golangci-lint, tsc, mypy and shellcheck.
	scripts/lint

demo: ## Start a local cluster and show Stagger at work.
	go build -o bin/ ./tests/demo
	bin/demo

local-cluster: ## Start a local cluster with only the operator in it, until Ctrl-C.
	go build -o bin/ ./tests/demo
	bin/demo --empty

e2e: ## Run the operator and the example controller as real pods. Needs Linux and root.
	scripts/e2e

dist: ## Build a release into dist/: images, the plugin, install.yaml, a krew manifest and checksums.
	rm -rf dist
	mkdir dist
	scripts/manifest $(REGISTRY)/stagger-operator:$(VERSION) >dist/install.yaml
	$(if $(filter linux/%,$(PLATFORMS)),go run ./scripts/images --out dist --registry $(REGISTRY) --version $(VERSION) --platforms '$(filter linux/%,$(PLATFORMS))' $(IMAGES))
	go run ./scripts/dist --out dist --version $(VERSION) --platforms '$(PLATFORMS)' --url $(DOWNLOAD_URL)

push: ## Build the images and push them to REGISTRY. Needs no Docker.
	go run ./scripts/images --push --registry $(REGISTRY) --version $(VERSION) --platforms '$(filter linux/%,$(PLATFORMS))' $(IMAGES)
