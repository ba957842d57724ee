PYTHON ?= python3
TESTS ?= tests
# Most tests wait on simulated instruments, so more workers than cores pays. Threads do not.
WORKERS ?= 4
BIN := .venv/bin

# uv installs several times as fast as pip. Unlike pip, it takes a mirror from UV_DEFAULT_INDEX.
INSTALL = $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python $(PINS)
# Without cached bytecode, each of the many processes would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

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
pins: | $(BIN)/uv
	$(BIN)/uv pip compile -q pyproject.toml --extra test --extra lint --python-version 3.11 \
		--no-header --no-annotate --upgrade -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

# The pins were made on Python 3.11. Other versions take the newest releases that fit.
PINS = $(shell $(BIN)/python -c "import sys; print('-c constraints.txt' * (sys.version_info[:2] == (3, 11)))")

.venv/.base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e ".[$*]"
	touch $@ .venv/.base
