PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --prefer-binary --constraint requirements/pins.txt

.PHONY: demo test lint site bench cluster

demo: $(VENV)/.core ## Run the Bacon job on a small sample
	$(BIN)/tailrace run bacon examples/data/casts.txt build/demo --format casts --to "Grace Kelly"

test: $(VENV)/.dev ## Run the tests; Spark's need Java 17 or later
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(PYTEST_FLAGS)

lint: $(VENV)/.dev ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: $(VENV)/.dev ## Build the manual into site/
	$(BIN)/mkdocs build --strict --quiet

bench: $(VENV)/.bench ## Time the bundled jobs against their hand-written peers
	$(BIN)/python benchmarks/jobs.py $(BENCH_FLAGS)

cluster: $(VENV)/.dev ## Run the jobs on a standalone Spark cluster on loopback, killing a worker
	$(BIN)/python -m tests.spark.cluster

$(VENV)/.core: pyproject.toml requirements/pins.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core requirements/dev.txt
	$(INSTALL) --editable '.[spark]' --requirement requirements/dev.txt
	touch $@

$(VENV)/.bench: $(VENV)/.dev requirements/bench.txt
	$(BIN)/python -m pip install --quiet --prefer-binary --requirement requirements/bench.txt
	touch $@
