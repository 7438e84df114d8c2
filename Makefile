PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled when first used, and the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint install benchmarks

demo: install
	$(BIN)/fieldwave demo

test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

quick: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p fieldwave
	$(BIN)/lint-imports

benchmarks: .venv/dev
	$(BIN)/python -m pip install -q -c requirements.lock -e '.[benchmarks]'
	$(BIN)/python -m benchmarks

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c requirements.lock -e .
	touch $@

.venv/dev: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --no-compile -c requirements.lock -e '.[dev]'
	touch .venv/installed $@
