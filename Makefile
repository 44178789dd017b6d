# One setting for every target, so that they all share one build cache.
export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
STAMP = -X github.com/trainyard-ml/trainyard/internal/version.stamp=$(VERSION)
GOARCH ?= $(shell go env GOHOSTARCH)
IMAGE ?= localhost/trainyard:dev

# Go knows best what is out of date, so the programs are phony too.
.PHONY: help demo build bin/trainyard bin/trainyard-operator bin/trainyard-agent test fuzz e2e chaos lint generate image dist bench race vulncheck

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

demo: bin/trainyard ## Train a model with two PyTorch ranks on this machine
	bin/trainyard run examples/spirals/train.py --workers 2

build: bin/trainyard bin/trainyard-operator bin/trainyard-agent ## Build the programs into bin/

bin/trainyard bin/trainyard-operator bin/trainyard-agent:
	go build -ldflags "$(STAMP)" -o $@ ./cmd/$(@F)

test: ## Run the unit and integration tests, which need only Go
	go test ./...

fuzz: ## Fuzz each parser for FUZZTIME, by default 10s; PACKAGES and TARGETS=REGEXP narrow it
	hack/fuzz $(PACKAGES)

e2e: bin/trainyard image ## Run real training locally and on a cluster; ON=SUITES, RUN=REGEXP and SHORT=1 narrow it
	hack/e2e $(if $(SHORT),--short) $(if $(RUN),--run '$(RUN)') $(ON)

chaos: bin/trainyard image ## Run jobs, pipelines and searches under injected faults; SEED=N, FAULTS=N, ON=local or cluster
	SEED='$(SEED)' FAULTS='$(FAULTS)' hack/e2e $(addprefix chaos-,$(or $(ON),local cluster))

bench: bin/trainyard-operator ## Measure the operator; BENCH='-kubeconfig FILE -pid PID' measures another
	go build -o bin/bench-apiserver ./bench/apiserver
	go run ./bench/operator $(BENCH)

race: ## Run the unit and integration tests with the race detector
	hack/race

vulncheck: build ## Look the programs' dependencies up in Go's vulnerability database; VULNDB=URL names a copy
	hack/vulncheck bin/trainyard bin/trainyard-operator bin/trainyard-agent

lint: ## Run the Go, Python, shell and JavaScript linters
	hack/lint

generate: ## Write the generated files again
	hack/generate

image: ## Pack the operator and the agent as IMAGE in dist/trainyard-image.tar; PUSH=REF publishes it; GOARCH=ARCH
	GOOS=linux GOARCH=$(GOARCH) go build -ldflags "-s -w $(STAMP)" -o dist/ ./cmd/trainyard-operator ./cmd/trainyard-agent
	GOOS= GOARCH= go run ./hack/image -name $(IMAGE) -o dist/trainyard-image.tar $(if $(PUSH),-push $(PUSH)) dist/trainyard-operator dist/trainyard-agent

dist: ## Build a release into dist/release; PLATFORMS=linux/amd64 narrows it; PUSH=REF publishes its image
	GOOS= GOARCH= go run ./hack/dist -o dist/release -version '$(VERSION)' -image '$(or $(PUSH),$(IMAGE))' $(if $(PUSH),-push) $(PLATFORMS)
