# Each target does its own set-up, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile

.NOTPARALLEL:
.PHONY: demo test quick lint bench check-package system-packages

demo: $(VENV)/.demo
	@$(BIN)/python examples/demo.py

test: $(VENV)/.dev lint system-packages
	$(PYTEST)

# Without the tests that need torch, a browser or Redis, and without installing those.
quick: lint
	$(PYTEST) -m 'not heavy'

lint: $(VENV)/.quick
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/tradebrief lint

# On your own states: make bench FILES="a.json b.jsonl.gz"
bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py $(FILES)

# For some extras only: make check-package EXTRAS="openai plot"
check-package:
	@sh .ci/system-packages redis-server
	@$(PYTHON) .ci/check_package.py $(EXTRAS)

# The tests drive a real browser and a real Redis.
system-packages:
	@sh .ci/system-packages chromium redis-server

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[candles]'
	@touch $@

$(VENV)/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[bench]'
	@touch $@

$(VENV)/.quick: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[quick]'
	@touch $@

# torch goes first, so that sentence-transformers does not choose a CUDA build.
$(VENV)/.dev: pyproject.toml .ci/cpu-torch | $(BIN)/python
	sh .ci/cpu-torch $(BIN)/pip install -q
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.quick
