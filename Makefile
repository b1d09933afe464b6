PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test lint bench examples soak test-install

.venv/installed-demo: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) ".[train,play]"
	touch $@

.venv/installed-dev: .venv/installed-demo
	$(INSTALL) ".[train,play,video,window,ray,dev]"
	touch $@

.venv/installed-bench: .venv/installed-demo
	$(INSTALL) ".[bench]"
	touch $@

demo: RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)
demo: .venv/installed-demo
	$(BIN)/ludo train --players 2 --minutes 2 --out $(RUN)
	$(BIN)/ludo watch $(RUN) hard --out $(RUN)/game.gif

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks

examples: .venv/installed-dev
	$(MAKE) -C examples

soak: .venv/installed-demo
	$(BIN)/ludo soak

test-install: .venv/installed-dev
	$(BIN)/pytest -m install
