PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint check benchmark containers

run: .venv/has-all
	$(BIN)/svm-service serve $(ARGS)

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

benchmark: .venv/has-benchmark .venv-mlserver/ready
	$(BIN)/python -m benchmarks $(ARGS)

containers:
	scripts/check-containers.sh

# These two need other versions of libraries than the service does.
.venv-mlserver/ready: benchmarks/mlserver-requirements.txt
.venv-kserve/ready: tests/kserve-requirements.txt
.venv-mlserver/ready .venv-kserve/ready:
	$(PYTHON) -m venv --upgrade-deps $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# .venv/has-EXTRA records that the package and that extra are installed.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
