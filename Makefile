PYTHON ?= python3
BIN := .venv/bin
# Most installed modules are never imported. Python compiles the rest on first use, and keeps them.
INSTALL := $(BIN)/python -m pip install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest lint docs bench

demo: .venv/installed
	$(BIN)/lattinet demo

# Side by side, so that the lint runs while PyTorch is installed, and no core waits.
test:
	@$(MAKE) --no-print-directory -j 3 lint docs pytest

pytest: .venv/test-tools
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/lint-tools
	$(BIN)/python .ci/check_files.py
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link or a malformed docstring, fails the build.
docs: .venv/test-tools
	$(BIN)/sphinx-build -q -E --fail-on-warning -c docs . build/docs

# DATA names a folder of data sets for the quality comparisons; see docs/quality.md.
bench: .venv/bench-tools
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

# One pip runs at a time, since each step needs the one before it.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) -e '.[all]'
	touch $@

.venv/lint-tools: .venv/installed
	$(INSTALL) --group lint
	touch $@

.venv/test-tools: .venv/lint-tools
	$(INSTALL) --group test --group docs
	touch $@

.venv/bench-tools: .venv/installed
	$(INSTALL) --group bench
	touch $@
