PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-quick lint bench screenshots

run: $(VENV)/.installed
	$(BIN)/bloatscope serve $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto $(ARGS)

# The logic that needs no browser, server or store.
test-quick: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -m quick $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.run $(ARGS)

screenshots: $(VENV)/.installed-dev
	$(BIN)/python -m scripts.screenshots

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Bloatscope needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --disable-pip-version-check -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --disable-pip-version-check -e '.[dev,cluster]'
	touch $@ $(VENV)/.installed
