# Each target sets up the environment that it needs. `make test PYTHON=python3.13` chooses the
# interpreter for a new .venv, and ARGS goes to the target's program: `make test ARGS="-k conv"`.
PYTHON ?= python3
BIN := .venv/bin

RUNTIME := .venv/.runtime-installed
DEV := .venv/.dev-installed
TORCH := .venv-torch/.installed
PADDLE := .venv-paddle/.installed
PROJECTS := .venv-projects/.installed
SIMULATOR := .venv-simulator/.installed

PIP_INSTALL := -m pip install --quiet --disable-pip-version-check

GPU_TESTS := tests/gpu tests/incubate tests/jit tests/compiler
GPU_OPTIONS = -p xdist.plugin --numprocesses auto --dist worksteal $(GPU_TESTS) $(ARGS)

.PHONY: demo test test-gpu test-gpu-simulated lint stubs bench conformance reference

demo: $(RUNTIME)
	$(BIN)/oarlock train $(ARGS)

test: $(DEV)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

# Other plugins that happen to be installed may warn, and a warning is an error here.
test-gpu test-gpu-simulated: export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1

# Uses PYTHON and its packages as they are, since a GPU machine may have no network.
# A test that fails does not stop the benchmark.
test-gpu: export PYTHONPATH := $(CURDIR)/src$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu:
	@$(PYTHON) tools/require_gpu.py
	OMP_NUM_THREADS=2 $(PYTHON) -m pytest --gpu=real --maxprocesses 16 $(GPU_OPTIONS); \
	  status=$$?; $(PYTHON) -m benchmarks.gpu && exit $$status

test-gpu-simulated: $(SIMULATOR)
	$(<D)/bin/python -m pytest --gpu=simulated --maxprocesses 4 $(GPU_OPTIONS)

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

stubs: $(DEV)
	$(BIN)/python tools/write_stubs.py

bench: $(RUNTIME) $(TORCH) $(PADDLE)
	$(BIN)/python -m benchmarks --torch .venv-torch/bin/python --paddle .venv-paddle/bin/python $(ARGS)

conformance: $(DEV) $(PADDLE) $(TORCH) $(PROJECTS)
	$(BIN)/python -m conformance.names --paddle .venv-paddle/bin/python
	$(BIN)/python -m conformance.differential --paddle .venv-paddle/bin/python --static
	$(BIN)/python -m conformance.examples --paddle .venv-paddle/bin/python
	$(BIN)/python -m conformance.resuming --paddle .venv-paddle/bin/python
	$(BIN)/python -m conformance.onnx_models
	$(BIN)/python -m conformance.pretrained --torch .venv-torch/bin/python
	.venv-paddle/bin/python -m conformance.exports.record full build/exports --projects .venv-projects
	$(BIN)/python -m conformance.exports.replay build/exports
	$(BIN)/python -m conformance.models --paddle .venv-paddle/bin/python --projects .venv-projects

reference: $(RUNTIME)
	$(BIN)/python -m conformance.names --write --reference build/reference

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

$(TORCH): Makefile
	$(create_environment)
	$(@D)/bin/python $(PIP_INSTALL) torch==2.13.0 numpy onnx onnxruntime onnxscript
	@touch $@

$(PADDLE):
	$(create_environment)
	$(@D)/bin/python $(PIP_INSTALL) paddlepaddle==3.3.1 setuptools scipy opencv-python-headless
	@touch $@

# Without cuSOLVER, cuFFT and the other large libraries that the simulator stands in for.
$(SIMULATOR): pyproject.toml tests/gpu/requirements.txt
	$(create_environment)
	$(@D)/bin/python $(PIP_INSTALL) --editable '.[distributed]' pytest pytest-xdist
	$(@D)/bin/python $(PIP_INSTALL) --no-deps --requirement tests/gpu/requirements.txt
	@touch $@

# A plain folder, which goes on the path of each framework's interpreter.
$(PROJECTS): conformance/models/requirements.txt | $(RUNTIME)
	rm -rf $(@D)
	$(BIN)/python $(PIP_INSTALL) --no-deps --target $(@D) --requirement $<
	@touch $@
