# Each target sets up .venv on first use. PYTHON=python3.12 picks the interpreter that makes it.
PYTHON ?= python3
PYTEST_ARGS ?= -n auto
BIN := .venv/bin

# uv does not read pip's settings, so it is told of a mirror that pip uses.
# For a private certificate authority, set SSL_CERT_FILE.
PIP_INDEX = $${PIP_INDEX_URL:-$$($(BIN)/python -m pip config get global.index-url 2>/dev/null)}
UV = UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$(PIP_INDEX)}" $(BIN)/uv --quiet
INSTALL = $(UV) pip install --python .venv
LOCK = $(UV) pip compile --universal --python-version 3.11 --generate-hashes --no-annotate --custom-compile-command 'make lock'
RUNTIME := --extra postgres --extra otel
CORE_TESTS ?= tests/unit tests/contracts/stores \
	$(addprefix tests/scenarios/,test_main_job.py api audit config connectors integrations monitoring slack wecom)
export UV_HTTP_TIMEOUT ?= 180
# Installing compiles nothing. Python does, once, for the modules that are imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: wheel sbom lock lower-bounds fuzz limits translations
.PHONY: demo test lint chaos bench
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

translations: .venv/installed-core
	$(BIN)/python -m nodgate_bot.locales

chaos: .venv/installed-postgres
	$(BIN)/python -m chaos $(CHAOS_ARGS)

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

# The same commit gives the same bytes, unless zlib differs, the checkout has CRLF or SOURCE_DATE_EPOCH is set.
wheel: .venv/installed-build
	$(BIN)/hatchling build --target wheel

sbom: .venv/installed-sbom
	@mkdir -p dist
	$(BIN)/cyclonedx-py requirements requirements/runtime.txt --pyproject pyproject.toml \
		--output-reproducible --validate --output-file dist/nodgate.cdx.json

# Keeps each pin that still fits. LOCK_ARGS=--upgrade moves them all.
lock: .venv/installed-build
	$(LOCK) --all-extras --group build --group sbom pyproject.toml --output-file requirements/dev.txt $(LOCK_ARGS)
	$(LOCK) --constraints requirements/dev.txt $(RUNTIME) pyproject.toml --output-file requirements/runtime.txt
	$(LOCK) --constraints requirements/dev.txt --group build --output-file requirements/build.txt

# Covers the core, postgres and otel. It checks no hashes and is not part of CI.
lower-bounds: .venv/installed-build
	$(UV) venv --clear --python $(BIN)/python .venv-lowest
	$(UV) pip install --python .venv-lowest --resolution lowest-direct $(RUNTIME) -r pyproject.toml --editable .
	$(BIN)/uv pip freeze --python .venv-lowest --exclude-editable --color never > .venv-lowest/pins.txt
	$(UV) pip install --python .venv-lowest --constraints .venv-lowest/pins.txt \
		hypothesis kibana-py==0.6.0 psutil PyJWT pytest pytest-asyncio pytest-xdist
	.venv-lowest/bin/pytest $(PYTEST_ARGS) $(CORE_TESTS)

fuzz: .venv/installed-fuzz
	$(BIN)/python -m fuzz $(FUZZ_ARGS)

limits: .venv/installed-fuzz
	$(BIN)/python -m fuzz.limits

# One stamp for each extra; "core" is the package with none. The lock gives every version and hash.
.venv/installed-%: pyproject.toml requirements/dev.txt .venv/installed-build
	@echo "Installing nodgate ($*) into .venv"
	@$(INSTALL) --require-hashes --constraints requirements/dev.txt -r pyproject.toml $(if $(filter core,$*),,--extra $*)
	@$(INSTALL) --no-deps --no-build-isolation --editable .
	@touch $@

.venv/installed-sbom: requirements/dev.txt .venv/installed-build
	@$(INSTALL) --require-hashes --constraints requirements/dev.txt --group sbom
	@touch $@

.venv/installed-build: requirements/build.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --require-hashes -r $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "nodgate needs Python 3.11 or newer, and '$(PYTHON)' is older or missing." >&2; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
