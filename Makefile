# Each target sets up what it needs in $(VENV), and rebuilds only what has changed.

PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Without isolation the build folder is reused, so a change recompiles only the files that it touches.
INSTALL := $(PIP) --no-build-isolation
# Tests start programs that are installed beside it, such as mpirun.
PYTEST := PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest
# Folders are listed too, since deleting a file changes nothing else.
SOURCES := CMakeLists.txt $(shell find cpp python -name __pycache__ -prune -o ! -name '*.so' -print)

.PHONY: demo test test-peers test-all lint clean
.NOTPARALLEL:

demo: $(VENV)/.package
	@$(BIN)/fastnn demo

test: $(VENV)/.package $(VENV)/.test
	$(PYTEST) -m "not large"

test-peers: $(VENV)/.package $(VENV)/.test $(VENV)/.peers
	$(PYTEST) -m "peer and not large"

test-all: $(VENV)/.package $(VENV)/.test $(VENV)/.peers
	$(PYTEST)

lint: $(VENV)/.package $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	find cpp -name '*.cpp' -o -name '*.h' | xargs $(BIN)/clang-format --dry-run --Werror
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv build

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@echo "Installing the build tools"
	@sed -n 's/", "/" "/g; s/^requires = \[\(.*\)\]/\1/p' pyproject.toml | xargs $(PIP) cmake ninja
	@touch $@

$(VENV)/.package: $(VENV)/.tools $(SOURCES)
	@echo "Building fastnn (the first time, this takes a few minutes)"
	@$(INSTALL) .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.tools
	$(INSTALL) ".[$*]"
	@touch $@

# PyTorch goes first, so that no other package chooses a build of it.
$(VENV)/.peers: $(VENV)/.tools
	$(PIP) torch==2.13.0
	$(INSTALL) ".[peers]"
	@touch $@
