PYTHON ?= python3
BIN := .venv/bin
BUILD_INPUTS := pyproject.toml setup.py $(wildcard native/vetcasa_native/*.pyx native/vetcasa_native/*.pxd)

.PHONY: demo test test-full lint

demo: .venv/.runtime
	$(BIN)/vetcasa demo --out demo

test: lint
	$(BIN)/pytest

test-full: lint
	$(BIN)/pytest -m "not gpu"

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.development: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[export,dev]"
	touch $@ .venv/.runtime
