PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/installed
	$(BIN)/lattinet demo

test: lint docs
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: .venv/test-tools
	$(BIN)/python .ci/check_files.py
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link or a malformed docstring, fails the build.
docs: .venv/docs-tools
	$(BIN)/sphinx-build -q -E --fail-on-warning -c docs . build/docs

# DATA names a folder of data sets for the quality comparisons; see docs/quality.md.
bench: .venv/bench-tools
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q 'pip>=25.1'
	$(BIN)/python -m pip install -q -e '.[all]'
	touch $@

.venv/%-tools: .venv/installed
	$(BIN)/python -m pip install -q --group $*
	touch $@
