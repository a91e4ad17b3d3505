PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
# uv installs the development tools in a sixth of pip's time. INSTALLER=pip uses pip's settings.
INSTALLER ?= uv
# It checks the page's scripts and styles. Only `make lint` needs it, and with it Node.js 26.
BIOME := npx --yes @biomejs/biome@2.6.13

.PHONY: run test compiled lint check benchmark containers

run: .venv/has-all
	$(BIN)/svm-service serve $(ARGS)

# The tests start many processes, and each would otherwise compile every module that it imports.
test compiled: export PYTHONDONTWRITEBYTECODE :=

test: compiled
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

# The engine and the service's imports are compiled once here, or each of the first servers and workers would do it.
compiled: .venv/has-test
	$(BIN)/python -c 'import service.app, service.jobs.worker; from svm_engine.warm_up import *; warm_up_scoring()' & \
	$(BIN)/python -c 'from svm_engine.warm_up import *; warm_up_training()' && wait $$!

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

check: lint test

benchmark: .venv/has-benchmark .venv-mlserver/ready
	$(BIN)/python -m benchmarks $(ARGS)

containers:
	scripts/check-containers.sh

# These two need older versions of Python and of libraries than the service does. uv finds or fetches that Python.
.venv-mlserver/ready: benchmarks/mlserver-requirements.txt
.venv-mlserver/ready: PEER_PYTHON := 3.12
.venv-kserve/ready: tests/kserve-requirements.txt
.venv-kserve/ready: PEER_PYTHON := >=3.10,<3.14
.venv-mlserver/ready .venv-kserve/ready: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --no-project --python '$(PEER_PYTHON)' $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv==0.14.1

install-with-pip := $(BIN)/pip install --no-compile
install-with-uv := $(BIN)/uv pip install --python $(BIN)/python

# .venv/has-EXTRA records that the package and that extra are installed.
.venv/has-all: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all]'
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/$(INSTALLER)
	$(install-with-$(INSTALLER)) --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
