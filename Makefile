# Every developer action. `make help` lists the targets that have a `##` comment.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

TOOLS := $(CURDIR)/.tools
INSTALL := e2e/install-tools.sh
BIN := $(abspath $(or $(CARGO_TARGET_DIR),target))/debug
DAEMONS := recommender updater admission-controller
SCRIPTS = .ci/run $(shell find . -name '*.sh' -not -path './target/*' -not -path '*/node_modules/*' -not -path './.tools/*')

# K8S_BIN names a folder with etcd, kube-apiserver, kube-controller-manager and kubectl, to use in place of ours.
KUBERNETES := $(if $(K8S_BIN),,1.34)
override K8S_BIN := $(abspath $(or $(K8S_BIN),$(TOOLS)/1.34/bin))
export K8S_BIN
export PATH := $(subst $() ,:,$(patsubst %,$(TOOLS)/%/bin,helm shellcheck actionlint node prometheus)):$(K8S_BIN):$(PATH)

# End-to-end tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 6
# Property tests try the same cases on every run. Give another seed for others.
export PROPTEST_RNG_SEED ?= 7
E2E := cargo test --workspace --locked --test control_plane --

.PHONY: images e2e-chart e2e-node e2e-kind e2e-upstream node-up node-down
.PHONY: soak help build demo test test-browser test-crds test-clock test-upstream bench lint format generate kubernetes

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build every program for debugging
	cargo build --workspace --locked

demo: build kubernetes ## Right-size a workload on a local control plane; STAY=1 keeps it up for kubectl
	@$(BIN)/demo $(if $(STAY),--stay)

test: build kubernetes ## Run the unit and end-to-end tests; ONLY=text picks some by name
	$(INSTALL) 1.33 helm prometheus
	cargo test --workspace --locked --no-fail-fast -- $(ONLY)

test-browser: build kubernetes ## Use the plugin's report in Chromium, which is installed if missing
	e2e/install-chromium.sh
	$(E2E) in_a_browser --ignored

test-crds: build kubernetes ## Run the main end-to-end tests on the CRDs in the file CRDS=path
	E2E_CRDS=$(abspath $(or $(CRDS),$(error name a YAML file in CRDS))) $(E2E) right_sizing::

# In a network namespace of its own, because upstream's webhook listens on every interface.
test-upstream: build kubernetes ## As root: run the tests that need upstream's binaries, from UPSTREAM_BIN=folder
	cargo test --workspace --locked --test control_plane --no-run
	UPSTREAM_BIN=$(abspath $(or $(UPSTREAM_BIN),$(error name a folder in UPSTREAM_BIN))) \
	  unshare --net sh -c 'ip link set lo up && $(E2E) upstream:: beside_upstream --ignored'

bench: kubernetes ## Measure memory, CPU and API load; UPSTREAM_BIN=folder compares, PART=text picks (docs/performance.md)
	e2e/bench.sh $(PART)

images: ## Build the three images with docker, podman or buildah; see deploy/images.sh --help
	deploy/images.sh

e2e-chart: kubernetes ## Install and upgrade the chart on Kubernetes 1.21, 1.24 and 1.25
	$(INSTALL) 1.21 1.24 1.25 helm
	$(E2E) chart:: --ignored

NODE := METRICS_BIN=$(BIN)/kubelet-metrics

e2e-node: build kubernetes ## As root: test the images on a real kubelet; ONLY=text picks some by name
	$(INSTALL) helm
	$(NODE) e2e/real-node.sh node $(ONLY)

e2e-kind: kubernetes ## The same tests on kind
	$(INSTALL) helm
	e2e/real-node.sh kind $(ONLY)

e2e-upstream: build kubernetes ## As root: mix our images with upstream's; see e2e/real-node.sh --help
	$(INSTALL) helm
	$(NODE) e2e/real-node.sh upstream $(ONLY)

node-up: build kubernetes ## As root: start the real node; then use e2e/node/node.sh exec
	$(NODE) e2e/node/node.sh up

node-down: ## Stop the real node
	e2e/node/node.sh down

soak: build kubernetes ## Disturb the three daemons at random for MINUTES=30
	SOAK_MINUTES=$(or $(MINUTES),30) $(E2E) soak:: --ignored --nocapture

test-clock: build kubernetes ## Run the tests that make the daemons' clocks jump (Debian or Ubuntu)
	$(INSTALL) libfaketime
	$(E2E) --ignored faults::clock

lint: build ## Check formatting, clippy, the scripts, the workflow and the generated files
	$(INSTALL) helm shellcheck actionlint node
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- --deny warnings
	shellcheck --external-sources $(SCRIPTS)
	actionlint
	cd kubectl-vpa && npm ci --silent && npm run --silent lint
	deploy/generate-manifests.sh --check
	$(flag-reference) | diff -u docs/flags.md - || { echo 'docs/flags.md is out of date: run make generate'; exit 1; }

format: ## Format the Rust code
	cargo fmt --all

generate: build ## Write the CRDs, deploy/manifests and docs/flags.md anew
	$(INSTALL) helm
	REGENERATE=1 cargo test --workspace --locked --quiet --lib committed_crds
	deploy/generate-manifests.sh
	$(flag-reference) >docs/flags.md

# The page's introduction, then each daemon's own table.
flag-reference = page=$$(sed '/^<!-- Generated/q' docs/flags.md; for daemon in $(DAEMONS); do echo; $(BIN)/$$daemon --help-markdown; done); echo "$$page"

kubernetes:
	$(if $(KUBERNETES),$(INSTALL) $(KUBERNETES))
