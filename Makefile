# `make PYTHON=python3.13 ...` rebuilds any environment that another Python made.
# Without PYTHON, an environment is kept as it is, and a missing one comes from python3.
CHOSEN := $(or $(PYTHON),python3)
IDENTIFY := -c 'import sys; print(sys.base_prefix, sys.version)'
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: name one, as in make PYTHON=python3.13")'
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
LIBRARIES := rllib tianshou torchrl

.PHONY: demo test lint pytest docs bench examples soak test-install always $(LIBRARIES)
.PRECIOUS: %/pyvenv.cfg

demo: RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)
demo: .venv/installed-demo
	$(BIN)/ludo train --players 2 --minutes 2 --out $(RUN)
	$(BIN)/ludo watch $(RUN) hard --out $(RUN)/game.gif

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint pytest

# A file stays on one worker, so that its kernels are compiled and its fixtures built only once.
pytest: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The tests build the site, in site/, and then check it.
docs: .venv/installed-docs
	$(BIN)/pytest --noconftest -m site tests/test_site.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks

soak: .venv/installed-dev
	$(BIN)/pytest -m soak

test-install: .venv/installed-dev
	$(BIN)/pytest -m install

examples: $(LIBRARIES)

$(LIBRARIES): %: examples/.venvs/%/installed
	examples/.venvs/$@/bin/python -m pytest -rP examples/tests/test_$@.py

%/pyvenv.cfg: always
	@if ! found=$$($*/bin/python $(IDENTIFY) 2>/dev/null) \
	  || { test -n '$(PYTHON)' && test "$$found" != "$$($(CHOSEN) $(IDENTIFY))"; }; then \
	  $(CHOSEN) $(CHECK_VERSION) && echo "Making $* with $(CHOSEN)" && $(CHOSEN) -m venv --clear $*; \
	fi

.venv/installed-demo: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) ".[train,play]"
	touch $@

.venv/installed-dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) ".[train,play,video,window,ray,jax,docs,dev]"
	touch $@ .venv/installed-demo .venv/installed-docs

.venv/installed-docs: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) ".[docs]"
	touch $@

.venv/installed-bench: .venv/installed-demo
	$(INSTALL) ".[bench]"
	touch $@

# Each library gets an environment of its own, so that its pins never meet ours.
examples/.venvs/%/installed: examples/.venvs/%/pyvenv.cfg examples/requirements/%.txt pyproject.toml
	$(@D)/bin/python -m pip install --quiet torch==2.13.0
	$(@D)/bin/python -m pip install --quiet --requirement examples/requirements/$*.txt --editable . pytest
	touch $@
