ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal
TORCH_CPU := torch==2.13.0+cpu

.PHONY: install demo test test-slow lint

install: .venv/installed

# On Linux the default torch brings gigabytes of CUDA libraries. Without a GPU, take the CPU build:
# from wherever pip is set to look, or else from PyTorch's own index.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then \
		echo "No GPU found: installing $(TORCH_CPU)"; \
		$(BIN)/pip install --quiet '$(TORCH_CPU)' 2>/dev/null || \
		$(BIN)/pip install --quiet '$(TORCH_CPU)' --index-url https://download.pytorch.org/whl/cpu; \
	fi
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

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
