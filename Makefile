# Each target does its own set-up, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench check-package system-packages

demo: $(VENV)/.demo
	@$(BIN)/python examples/demo.py

test: lint system-packages
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/tradebrief lint

# On your own states: make bench FILES="a.json b.jsonl.gz"
bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(FILES)

check-package:
	@PYTHON=$(PYTHON) sh .ci/check-package

# The tests drive a real browser and a real Redis.
system-packages:
	@sh .ci/system-packages

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[candles]'
	@touch $@

$(VENV)/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[bench]'
	@touch $@

# torch goes first, so that sentence-transformers does not choose a build of its own.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@
