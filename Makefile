PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint check benchmark containers

run: .venv/has-runtime
	$(BIN)/svm-service serve $(ARGS)

test: .venv/has-test
	$(BIN)/pytest $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

benchmark: .venv/has-benchmark .venv-mlserver/bin/mlserver
	$(BIN)/python -m benchmarks $(ARGS)

containers:
	scripts/check-containers.sh

.venv-mlserver/bin/mlserver: benchmarks/mlserver-requirements.txt
	$(PYTHON) -m venv --upgrade-deps .venv-mlserver
	.venv-mlserver/bin/pip install --quiet --requirement $<

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# .venv/has-EXTRA records that the package and that extra are installed.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter-out runtime,$*),[$*])'
	touch $@
