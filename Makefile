PYTHON ?= python3
BIN := .venv/bin
TORCH_CPU := torch==2.13.0+cpu

.PHONY: install demo test lint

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

test: install
	$(BIN)/pytest --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
