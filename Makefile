# Each target sets up what it needs in $(VENV), and rebuilds only what has changed.

PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
VENV ?= .venv
# What the targets install: this folder, or a wheel of it.
PACKAGE ?= .

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Without isolation the build folder is reused, so a change recompiles only the files that it touches.
INSTALL := $(PIP) --no-build-isolation
# Tests start programs that are installed beside it, such as mpirun.
PYTEST := PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest
# Folders are listed too, since deleting a file changes nothing else.
SOURCES := CMakeLists.txt $(shell find cpp python -name __pycache__ -prune -o ! -name '*.so' -print)
SANITIZED := build/sanitized
MINIMUMS := build/minimums

.PHONY: demo test test-minimums test-peers test-ray test-all test-sanitized test-package lint clean
.NOTPARALLEL:

demo: $(VENV)/.package
	@$(BIN)/fastnn demo

test: $(VENV)/.package $(VENV)/.test
	$(PYTEST) -m "not large"

# The pins go in last, since the build tools bring newer versions of some of them.
test-minimums:
	$(MAKE) VENV=$(MINIMUMS) PYTHON=$(OLDEST_PYTHON) $(MINIMUMS)/.minimums test

test-peers: $(VENV)/.package $(VENV)/.test $(VENV)/.peers
	$(PYTEST) -m "peer and not large"

test-ray: $(VENV)/.package $(VENV)/.test $(VENV)/.ray
	$(BIN)/python -c "import ray.data"
	$(PYTEST) -m "not large" tests/test_ray.py

test-all: $(VENV)/.package $(VENV)/.test $(VENV)/.peers $(VENV)/.ray
	$(PYTEST)

# Python itself is not instrumented, so it needs the runtime preloaded, and its own leaks ignored. The
# C++ library must be there from the start too, or no exception can be thrown.
test-sanitized: $(VENV)/.package $(VENV)/.test
	rm -rf $(SANITIZED)/site
	SKBUILD_CMAKE_DEFINE=FASTNN_SANITIZE=ON SKBUILD_BUILD_DIR=$(SANITIZED)/cmake SKBUILD_INSTALL_STRIP=false \
		$(INSTALL) --no-deps --target $(SANITIZED)/site .
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
		PYTHONPATH="$(abspath $(SANITIZED)/site)" $(PYTEST) --capture=sys tests/backend

# `build` makes the wheel from the sdist, so a file that the sdist lacks shows too.
test-package: $(VENV)/.tools
	rm -rf dist
	$(BIN)/python -m build --quiet
	$(BIN)/python .ci/check_package.py dist/*.tar.gz dist/*.whl

lint: $(VENV)/.package $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	find cpp -name '*.cpp' -o -name '*.h' | xargs $(BIN)/clang-format --dry-run --Werror
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv build dist

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@echo "Installing the build tools"
	@sed -n 's/", "/" "/g; s/^requires = \[\(.*\)\]/\1/p' pyproject.toml | xargs $(PIP) build cmake ninja
	@touch $@

$(VENV)/.package: $(VENV)/.tools $(SOURCES)
	@echo "Building fastnn (the first time, this takes a few minutes)"
	@$(BIN)/python -m pip uninstall -qq --yes fastnn-cpu
	@$(INSTALL) "$(PACKAGE)"
	@touch $@

$(VENV)/.test $(VENV)/.ray $(VENV)/.lint: $(VENV)/.%: $(VENV)/.tools
	$(INSTALL) "$(PACKAGE)[$*]"
	@touch $@

$(VENV)/.minimums: $(VENV)/.package $(VENV)/.test
	$(BIN)/python .ci/minimums.py | xargs $(PIP)
	@touch $@

# PyTorch goes first, so that no other package chooses a build of it.
$(VENV)/.peers: $(VENV)/.tools
	$(PIP) torch==2.13.0
	$(INSTALL) "$(PACKAGE)[peers]"
	@touch $@
