# Each target sets up .venv on first use. PYTHON=python3.12 picks the interpreter that makes it.
PYTHON ?= python3
PYTEST_ARGS ?= -n auto
BIN := .venv/bin

.PHONY: demo test lint bench
# Two installs into one environment must not overlap.
.NOTPARALLEL:

demo: .venv/installed-core
	$(BIN)/nodgate demo $(DEMO_ARGS)

test: .venv/installed-test
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

# One stamp for each extra; "core" is the package with none.
.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.$(if $(filter core,$*),,[$*])'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "nodgate needs Python 3.11 or newer, and '$(PYTHON)' is older or missing." >&2; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
