ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
PIP := $(BIN)/pip install --quiet
TORCH := $(shell grep '^torch==' constraints.txt)
CPU_INDEX := --index-url https://download.pytorch.org/whl/cpu

# VERSIONS=tested insists on the versions in constraints.txt. VERSIONS=newest takes what pyproject.toml allows.
VERSIONS := any
INSTALL_newest := $(PIP) --editable '.[dev]'
INSTALL_tested := $(INSTALL_newest) --constraint constraints.txt
INSTALL_any := $(INSTALL_tested) || { echo 'The tested versions could not be installed. Trying others.'; $(INSTALL_newest); }

.PHONY: install lock demo test test-slow lint

install: .venv/installed

# On Linux the default torch brings gigabytes of CUDA libraries. Without a GPU, take the CPU build:
# from wherever pip is set to look, or else from PyTorch's own index.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No GPU found: installing $(TORCH)+cpu"; \
		$(PIP) --no-deps '$(TORCH)+cpu' 2>/dev/null || \
		$(PIP) --no-deps '$(TORCH)+cpu' $(CPU_INDEX) || \
		$(PIP) --no-deps torch $(CPU_INDEX); \
	fi
	$(or $(INSTALL_$(VERSIONS)),$(error VERSIONS must be tested or newest))
	touch $@

# Record the installed versions, apart from what depends on the build of torch.
lock: install
	{ echo '# The versions that Backtalk is tested with. `make install` uses them, and `make lock` writes this file.'; \
	  $(BIN)/pip freeze --all --exclude-editable --exclude pip | grep -vE '^(nvidia|cuda|triton)' | sed 's/+.*//'; \
	} > constraints.txt

demo: install
	$(BIN)/backtalk demo

# Run this at every change.
test: install
	$(PYTEST) -m "not slow"

# Real models, browsers, fuzzing, and tests that start fresh processes with torch.
test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
