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

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

containers:
	scripts/check-containers.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# .venv/has-EXTRA records that the package and that extra are installed.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter-out runtime,$*),[$*])'
	touch $@
