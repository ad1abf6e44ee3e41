# `make help` lists the targets. Tools that are not on PATH are fetched into .tools/.

CARGO ?= cargo
TOOL := tests/scripts/tool
PROTO_BASELINE := tests/fixtures/proto-baseline.binpb
FUZZ := --manifest-path crates/core/fuzz/Cargo.toml
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
DEBUG := $(abspath $(TARGET_DIR))/debug/faultgate

# Starts a recipe that needs nats-server. Set NATS_SERVER to choose one yourself.
WITH_NATS = NATS_SERVER="$${NATS_SERVER:-$$($(TOOL) nats-server)}" && export NATS_SERVER
WITH_NEWEST_ALERTMANAGER = ALERTMANAGER="$${ALERTMANAGER:-$$($(TOOL) newest-alertmanager)}" && export ALERTMANAGER
WITH_ALERTMANAGER = ALERTMANAGER="$${ALERTMANAGER:-$$($(TOOL) prometheus-alertmanager)}" && export ALERTMANAGER

# With both features at once, so that `test-metrics` and `chaos-short` share one build.
SLOWER_TESTS = $(CARGO) test --workspace --locked --features faultgate-tests/chaos,faultgate-tests/promtool --test e2e
# The tests of load run an optimised gateway. Set GATEWAY_UNDER_TEST to choose one yourself.
WITH_RELEASE = { [ -n "$$GATEWAY_UNDER_TEST" ] || $(CARGO) build --workspace --locked --release --bin faultgate; } && \
	export GATEWAY_UNDER_TEST="$${GATEWAY_UNDER_TEST:-$(abspath $(TARGET_DIR))/release/faultgate}"

VENV := .tools/interop
INTEROP := $(VENV)/bin/python tests/interop
BROWSER_DEPS := tests/browser/node_modules/.package-lock.json
TYPESCRIPT_DEPS := clients/typescript/node_modules/.package-lock.json
FIREFOX_PATH = $(or $(FIREFOX),$(shell command -v firefox-esr || command -v firefox))
INTEROP_DEPS := tests/interop/python/faultgate/v1/gateway_pb2.py tests/interop/node/node_modules/.package-lock.json

# The row `guard` is a Python program, and all the others are faultgate-bench's.
GATEWAY_ROWS = $(filter-out guard,$(ROWS))
CHOSEN_BENCHES = $(if $(GATEWAY_ROWS),bench-gateway) $(if $(filter guard,$(ROWS)),bench-guard)
BENCH_VENV := .tools/bench-venv

.DEFAULT_GOAL := help
.PHONY: help build demo test test-metrics chaos-short chaos soak interop simulate baseline bench bench-stages lint lint-interop package
.PHONY: fuzz fuzz-short bench-gateway bench-guard lint-bench
.PHONY: test-browser test-firefox lint-browser test-install test-upgrade test-manual lint-manual

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# Always the whole workspace: every target then resolves the same features and shares one build.
build: ## Build target/debug/faultgate
	$(CARGO) build --workspace --locked

# Without nats-server the demo still plays, on the memory bus, and says so.
demo: build ## Play a short story on a private nats-server
	@if $(WITH_NATS); then PATH="$$(dirname "$$NATS_SERVER"):$$PATH"; fi; exec "$(DEBUG)" demo

test: ## Run the tests; they need only nats-server
	$(WITH_NATS) && $(CARGO) test --workspace --locked

test-metrics: ## Check /metrics with promtool
	$(WITH_NATS) && PROMTOOL="$${PROMTOOL:-$$($(TOOL) promtool)}" && export PROMTOOL && \
		$(SLOWER_TESTS) promtool

chaos-short: ## Inject each fault into real processes a few times, and flood a small state
	$(WITH_NATS) && $(SLOWER_TESTS) -- chaos:: --skip chaos::floods --skip chaos::loads --skip chaos::soak --test-threads 2 --nocapture

# The loads run one at a time, since each takes the whole machine, and open thousands of connections.
chaos: ## Inject each fault many times, flood a gateway, load it under a memory cap, and check the times
	$(WITH_NATS) && $(WITH_RELEASE) && \
		CHAOS=full $(SLOWER_TESTS) -- chaos:: --skip chaos::loads --skip chaos::soak --test-threads 3 --nocapture
	$(WITH_NATS) && $(WITH_RELEASE) && ulimit -n 8192 && \
		CHAOS=full $(SLOWER_TESTS) -- chaos::loads --test-threads 1 --nocapture

soak: ## Check over 20 minutes that memory, descriptors and consumers stay flat
	$(WITH_NATS) && $(WITH_RELEASE) && $(SLOWER_TESTS) -- chaos::soak --nocapture

test-upgrade: ## Run the previous release beside this build; OLD_GATEWAY=path saves building it
	$(WITH_NATS) && OLD_GATEWAY="$(or $(abspath $(OLD_GATEWAY)),$$(CARGO="$(CARGO)" tests/scripts/old-gateway))" && export OLD_GATEWAY && \
		$(CARGO) test --workspace --locked --features faultgate-tests/upgrade --test e2e -- chaos::upgrade --test-threads 2 --nocapture

interop: build $(INTEROP_DEPS) ## Run real clients, SDKs, Redis and Alertmanager against the binary
	$(WITH_NATS) && grpcurl="$$($(TOOL) grpcurl)" && PATH="$$PATH:$$(dirname "$$grpcurl")" \
		$(INTEROP)/run.py "$(DEBUG)" "$$NATS_SERVER"
	$(INTEROP)/kinds.py "$(DEBUG)"
	$(WITH_NATS) && $(INTEROP)/sdks.py "$(DEBUG)" "$$NATS_SERVER"
	$(WITH_NATS) && redis="$$($(TOOL) redis-server)" && $(INTEROP)/outage.py "$(DEBUG)" "$$NATS_SERVER" "$$redis"
	$(WITH_NATS) && $(WITH_ALERTMANAGER) && $(INTEROP)/outputs.py "$(DEBUG)" "$$NATS_SERVER" "$$ALERTMANAGER"

test-browser: build $(BROWSER_DEPS) $(TYPESCRIPT_DEPS) ## Test the console and the web components in Chromium
	$(WITH_NATS) && NGINX="$${NGINX:-$$($(TOOL) nginx)}" && export NGINX FAULTGATE="$(DEBUG)" && \
		cd tests/browser && npm test

test-firefox: build $(BROWSER_DEPS) $(TYPESCRIPT_DEPS) ## Test the web components in Firefox; FIREFOX=path chooses one
	@[ -n "$(FIREFOX_PATH)" ] || { echo 'Firefox is missing; run `apt-get install firefox-esr`, or set FIREFOX' >&2; exit 1; }
	$(WITH_NATS) && export FIREFOX="$(FIREFOX_PATH)" FAULTGATE="$(DEBUG)" && cd tests/browser && npm run test:components

lint-browser: $(BROWSER_DEPS) ## Check their code with prettier, eslint and tsc
	cd tests/browser && npm run --silent lint

lint-interop: $(INTEROP_DEPS) ## Check those clients with ruff, mypy, eslint and tsc
	cd tests/interop && PATH="$(CURDIR)/$(VENV)/bin:$$PATH" && ruff format --check . && ruff check . && mypy
	cd tests/interop/node && npm run --silent lint

# Set GATEWAY_UNDER_TEST to choose the binary yourself.
test-manual: $(if $(GATEWAY_UNDER_TEST),,build) $(VENV)/installed ## Check the manual's links, commands and paths, and run its tutorial
	$(VENV)/bin/python tests/manual/pages.py "$(or $(abspath $(GATEWAY_UNDER_TEST)),$(DEBUG))"
	redis="$$($(TOOL) redis-server)" && \
		$(VENV)/bin/python tests/manual/tutorial.py "$(or $(abspath $(GATEWAY_UNDER_TEST)),$(DEBUG))" "$$redis"

lint-manual: $(VENV)/installed ## Check those checks with ruff and mypy
	cd tests/manual && PATH="$(CURDIR)/$(VENV)/bin:$$PATH" && ruff format --check . && ruff check . && mypy

$(VENV)/installed: tests/interop/requirements.txt tests/interop/python/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

tests/interop/python/faultgate/v1/gateway_pb2.py: $(VENV)/installed $(wildcard proto/faultgate/v1/*.proto)
	PATH="$(CURDIR)/$(VENV)/bin:$$PATH" python -m grpc_tools.protoc -I proto proto/faultgate/v1/*.proto \
		$(foreach output,python pyi grpc_python mypy_grpc,--$(output)_out=tests/interop/python)

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund

simulate: ## Run SEEDS=n seeds of the simulation, optimised; SEED=n replays one with a trace
	SIMULATION_SEED="$(SEED)" SIMULATION_SEEDS="$(or $(SEEDS),$(if $(SEED),1,10000))" \
		$(CARGO) test -p faultgate --locked --profile simulation --lib every_seed_keeps_every_promise -- --nocapture

fuzz: ## Fuzz the readers of input and the engine, for five minutes each
	CARGO="$(CARGO)" tests/scripts/fuzz 300 release

fuzz-short: ## The same for ten seconds each, without optimising
	CARGO="$(CARGO)" tests/scripts/fuzz 10 dev

baseline: ## Record the protos as they are now for buf breaking, as at each release
	buf="$$($(TOOL) buf)" && "$$buf" build proto --exclude-source-info --output $(PROTO_BASELINE)

bench-stages: ## Time each stage of the engine without NATS, and a guarded call in Rust
	$(CARGO) bench --locked -p faultgate-core --features otlp --bench stages --bench otlp
	$(CARGO) bench --locked -p faultgate-client --bench guard

bench: ## Measure the release binary and the guard beside references; ROWS="storm guard" picks rows
	@$(MAKE) --no-print-directory --keep-going --jobs=1 $(or $(strip $(CHOSEN_BENCHES)),bench-gateway bench-guard)

bench-gateway:
	$(CARGO) build --workspace --locked --release --features faultgate-tests/bench --bin faultgate --bin faultgate-bench
	$(WITH_NATS) && $(WITH_NEWEST_ALERTMANAGER) && \
		GATEWAY_UNDER_TEST="$${GATEWAY_UNDER_TEST:-$(abspath $(TARGET_DIR))/release/faultgate}" \
		"$(TARGET_DIR)/release/faultgate-bench" $(GATEWAY_ROWS)

bench-guard: $(BENCH_VENV)/installed
	$(WITH_NATS) && $(WITH_RELEASE) && PYTHONPATH=tests/bench/guard:tests/interop:clients/python/src \
		$(BENCH_VENV)/bin/python tests/bench/guard/main.py "$$GATEWAY_UNDER_TEST" "$$NATS_SERVER" $(if $(PARTS),--only $(PARTS))

lint-bench: $(BENCH_VENV)/installed ## Check the guard's benchmark with ruff and mypy
	cd tests/bench/guard && PATH="$(CURDIR)/$(BENCH_VENV)/bin:$$PATH" && ruff format --check . && ruff check . && mypy

$(BENCH_VENV)/installed: tests/bench/guard/requirements.txt
	python3 -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

lint: ## Run rustfmt, clippy, rustdoc, buf lint, buf breaking and shellcheck
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --locked --all-targets --features faultgate-tests/promtool,faultgate-tests/chaos,faultgate-tests/upgrade,faultgate-tests/bench -- -D warnings
	$(CARGO) fmt $(FUZZ) --check
	$(CARGO) clippy $(FUZZ) --locked --no-default-features --target-dir "$(TARGET_DIR)" -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --locked --no-deps
	buf="$$($(TOOL) buf)" && "$$buf" lint proto && "$$buf" breaking proto --against $(PROTO_BASELINE)
	shellcheck="$$($(TOOL) shellcheck)" && \
		grep -rlE '^#!.*[/ ](ba)?sh$$' .ci tests/scripts $(wildcard deploy helm) | xargs "$$shellcheck"

package: ## Package the four published crates, and build each from its package
	$(CARGO) package --locked -p faultgate-proto -p faultgate-client -p faultgate-core -p faultgate

test-install: ## Install what is committed from a clone, from git and from its packages, and try each
	tests/scripts/install

-include clients/python/checks.mk
-include clients/typescript/checks.mk
-include deploy/checks.mk

.PHONY: packages
packages: $(INTEROP_DEPS) $(BROWSER_DEPS) $(TYPESCRIPT_DEPS) ## Fetch the Python and Node packages that the checks use
packages: $(PYTHON_VENV)/installed $(BENCH_VENV)/installed $(DEPLOY_TOOLS)
