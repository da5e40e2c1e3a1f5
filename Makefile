GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
TYPESCRIPT_VERSION := 5.9.3
TSC := bin/typescript-$(TYPESCRIPT_VERSION)/node_modules/.bin/tsc

.PHONY: build run test test-slow chaos chaos-judge bench-placement bench fuzz lint lint-console generate dist fixtures

build:
	go build -o bin/tenure ./cmd/tenure

# Static binaries, and their checksums.
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist:
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		echo "dist/tenure-$$platform"; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -ldflags='-s -w' -o dist/tenure-$$platform ./cmd/tenure; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) tenure-* > SHA256SUMS

# For example: make run ARGS='--port 8420 --kafka-brokers 127.0.0.1:9092'
run: build
	@exec bin/tenure dev $(ARGS)

# The tests need only Go, and use Apache Kafka if there are Java and Maven.
# RACE=-race adds the race detector, which needs a C compiler.
TIER := go run ./internal/testutil/tier/run

# The unit and property tests, and the main job on three real processes with Kafka.
# The packages that run several nodes take turns, after all others: a linker's writes
# beside them can stall every fsync for seconds, which is a fault that they did not ask for.
CLUSTERS := /examples/|/node$$|/replica$$|/\.$$
QUICK = -short $(RACE) -vet=off -parallel 4 -timeout 15m
test:
	@go run ./internal/testutil/kafkatest/fetch
	go test $(QUICK) $$($(TIER) quick . | grep -Ev '$(CLUSTERS)')
	go test $(QUICK) -p 1 $$($(TIER) quick . | grep -E '$(CLUSTERS)')
	go test -C cluster-test $(QUICK) $$($(TIER) quick cluster-test | grep -Ev '$(CLUSTERS)')
	go test -C cluster-test $(QUICK) .

# All other tests: those that call tier.Slow or tier.Alone. They mostly wait, so more of them run
# at once than a small machine has cores. For fewer: make test-slow ARGS='-p 1 -parallel 2'
test-slow:
	@go run ./internal/testutil/kafkatest/fetch
	$(TIER) slow $(RACE) $(ARGS)

# For example: make chaos SEED=1 DURATION=3m RUNS=10 PARALLEL=2. See docs/guarantees.md.
chaos:
	@go run -C cluster-test ./chaos $(if $(SEED),-seed $(SEED)) $(if $(DURATION),-duration $(DURATION)) \
		$(if $(NODES),-nodes $(NODES)) $(if $(FAULTS),-faults $(FAULTS)) \
		$(if $(BROKERS),-brokers $(BROKERS)) $(if $(RELEASED),-released) $(if $(RUNS),-runs $(RUNS)) $(if $(PARALLEL),-parallel $(PARALLEL))

# See docs/placement.md. For a quick look: make bench-placement ARGS='-entities 10000'
bench-placement:
	@go run -C cluster-test ./placement-bench $(ARGS)

chaos-judge:
	@go run -C cluster-test ./chaos -judge '$(or $(abspath $(HISTORY)),$(error Give HISTORY, the history.json that a failed run kept))'

# For example: make bench ARGS='-rows writes,reads -rounds 1 -only tenure'. See docs/performance.md.
bench:
	@go run -C cluster-test ./bench $(ARGS)

# Runs every fuzz target in turn, each for FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
			echo "$$target in $${file%/*}"; \
			go test -C $${file%/*} -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
		done; \
	done

lint: $(GOLANGCI_LINT) lint-console
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "Run gofmt -w on: $$unformatted"; exit 1; }
	$(GOLANGCI_LINT) run ./...
	cd cluster-test && "$(CURDIR)/$(GOLANGCI_LINT)" run ./...

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# Checks the console's JSDoc types. Needs npm.
lint-console: $(TSC)
	$(TSC) -p node/internal/console/jsconfig.json

$(TSC):
	npm install --prefix bin/typescript-$(TYPESCRIPT_VERSION) --no-audit --no-fund --ignore-scripts typescript@$(TYPESCRIPT_VERSION)

# Needs protoc. The generated files are committed, so nothing else does.
generate:
	go build -o bin/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	protoc --plugin=bin/protoc-gen-go -I internal/pb --go_out=internal/pb --go_opt=paths=source_relative internal/pb/*.proto
	protoc --plugin=bin/protoc-gen-go -I node/internal --go_out=node/internal --go_opt=paths=source_relative node/internal/etcdapi/lockpb/*.proto

# Writes the fixtures of the present format. Once a format is released, its fixtures never change.
fixtures:
	go test ./internal/testutil/upgrade -count 1 -write-fixtures
