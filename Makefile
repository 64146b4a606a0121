PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# More for pytest, such as ARGS="tests/chart -k version".
ARGS ?=

TAG ?= $(shell sed -n 's/^appVersion: //p' charts/ldls/Chart.yaml)
BUILD_ARGS ?= $(if $(BASE),--build-arg BASE=$(BASE))
PLATFORMS ?= linux/amd64,linux/arm64
PLATFORM ?= linux/amd64
KIND_CLUSTER ?= ldls
TARGETS := agent extender

.PHONY: help demo test lint format images kind push airgap

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

demo: $(VENV)/.run ## Show where the real extender puts a few pods, then compare with the stock scheduler
	@$(BIN)/python -m extender.demo
	@echo
	@$(BIN)/ldls evaluate examples/scenarios/edge.yaml --policies stock,ldls --seeds 4

test: $(VENV)/.dev ## Run every test that this machine can, naming those it skips
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev ## Check style, types and import rules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Fix what ruff can
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

images: ## Build the agent and extender images with Docker
	$(foreach target,$(TARGETS),docker build $(BUILD_ARGS) --target $(target) -t localhost/ldls-$(target):$(TAG) . &&) true

# A new tag for each run, or the pods of an earlier one would keep their old image.
kind: TAG := dev-$(shell date +%s)
kind: images ## Create a kind cluster, load the images and install the chart
	kind get clusters | grep -qx $(KIND_CLUSTER) || kind create cluster --name $(KIND_CLUSTER) --config deploy/kind/cluster.yaml
	kind load docker-image --name $(KIND_CLUSTER) $(TARGETS:%=localhost/ldls-%:$(TAG))
	helm upgrade --install ldls charts/ldls --kube-context kind-$(KIND_CLUSTER) -n ldls --create-namespace \
		-f charts/ldls/presets/kind.yaml --set-string image.tag=$(TAG) --wait

push: ## Build for amd64 and arm64 and push: make push REGISTRY=registry.example.com/team
	$(if $(REGISTRY),,$(error set REGISTRY, as in: make push REGISTRY=registry.example.com/team))
	$(foreach target,$(TARGETS),docker buildx build $(BUILD_ARGS) --platform $(PLATFORMS) --target $(target) -t $(REGISTRY)/ldls-$(target):$(TAG) --push . &&) true

airgap: SCHEDULER = registry.k8s.io/kube-scheduler:v$(patsubst v%,%,$(firstword $(subst +, ,$(KUBE_VERSION))))
airgap: ARCHIVE = dist/ldls-images-$(subst /,-,$(PLATFORM)).tar
airgap: ## Write images and chart to dist/ for an offline K3s: make airgap KUBE_VERSION=v1.34.3+k3s1
	$(if $(KUBE_VERSION),,$(error set KUBE_VERSION to the cluster's, as in: make airgap KUBE_VERSION=v1.34.3+k3s1))
	$(MAKE) images BUILD_ARGS="$(BUILD_ARGS) --platform $(PLATFORM)"
	docker pull --platform $(PLATFORM) $(SCHEDULER)
	mkdir -p dist
	docker save -o $(ARCHIVE) $(SCHEDULER) $(TARGETS:%=localhost/ldls-%:$(TAG))
	helm package charts/ldls --app-version $(TAG) --destination dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "LDLS needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

# The demo needs no torch, so it has an install of its own.
$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.run
