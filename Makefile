# Each target sets up the environment that it needs. `make test PYTHON=python3.13` chooses the
# interpreter for a new .venv, and ARGS goes to the target's program: `make test ARGS="-k conv"`.
PYTHON ?= python3
BIN := .venv/bin

RUNTIME := .venv/.runtime-installed
DEV := .venv/.dev-installed
TORCH := .venv-torch/.installed
PADDLE := .venv-paddle/.installed

PIP_INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint stubs bench

demo: $(RUNTIME)
	$(BIN)/oarlock train $(ARGS)

test: $(DEV)
	$(BIN)/python -m pytest $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: $(DEV)
	$(BIN)/python tools/write_stubs.py

bench: $(RUNTIME) $(TORCH) $(PADDLE)
	$(BIN)/python -m benchmarks --torch .venv-torch/bin/python --paddle .venv-paddle/bin/python $(ARGS)

# Makes the environment that holds the target, unless a working one is there.
define create_environment
	@$(@D)/bin/python -m pip --version >/dev/null 2>&1 || { \
	  $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	    echo "Oarlock needs Python 3.11 or newer; $(PYTHON) is: $$($(PYTHON) -V 2>&1)" >&2; \
	    echo "Name another one, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
	    exit 1; }; \
	  echo "Creating $(@D)"; $(PYTHON) -m venv $(@D); }
endef

$(RUNTIME): pyproject.toml
	$(create_environment)
	$(BIN)/python $(PIP_INSTALL) --editable .
	@touch $@

$(DEV): $(RUNTIME)
	$(BIN)/python $(PIP_INSTALL) --editable '.[dev]'
	@touch $@

$(TORCH):
	$(create_environment)
	$(@D)/bin/python $(PIP_INSTALL) torch==2.13.0 numpy
	@touch $@

$(PADDLE):
	$(create_environment)
	$(@D)/bin/python $(PIP_INSTALL) paddlepaddle==3.3.1 setuptools scipy opencv-python-headless
	@touch $@
