PYTHON ?= python3
TESTS ?= tests
# Most tests wait on simulated instruments, so more workers than cores pays. Threads do not.
WORKERS ?= 4
BIN := .venv/bin

.PHONY: demo test lint bench pins

demo: .venv/.base
	$(BIN)/margent demo $(ARGS)

test: .venv/.test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n $(WORKERS) --dist worksteal $(TESTS)

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python benchmarks/run.py

# Writes constraints.txt again, from the newest versions that fit pyproject.toml.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install -q -e ".[test,lint]"
	build/pins/bin/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The pins were made on Python 3.11. Other versions take the newest releases that fit.
PINS = $(shell $(BIN)/python -c "import sys; print('-c constraints.txt' * (sys.version_info[:2] == (3, 11)))")

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --no-compile $(PINS) -e .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --no-compile $(PINS) -e ".[$*]"
	touch $@ .venv/.base
