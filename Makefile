PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find src -name '*.py')

.PHONY: demo test lint bench

demo: .venv/installed .venv/fresh
	$(BIN)/lattinet demo

test: lint .venv/fresh
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA names a folder of data sets for the quality comparisons; see docs/quality.md.
bench: .venv/bench-tools .venv/fresh
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q 'pip>=25.1'
	$(BIN)/python -m pip install -q -e '.[all]'
	touch $@

.venv/%-tools: .venv/installed
	$(BIN)/python -m pip install -q --group $*
	touch $@

# Numba's cache does not notice an edit to a callee in another file.
.venv/fresh: $(SOURCES) | .venv/installed
	find src -name '*.nb[ic]' -delete
	touch $@
