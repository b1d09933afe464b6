# Tianshou and TorchRL each get an environment of their own, so that their pins never meet ours.
PYTHON ?= python3
LIBRARIES = tianshou torchrl

.PHONY: all $(LIBRARIES)
all: $(LIBRARIES)

$(LIBRARIES): %: .venvs/%/.installed
	.venvs/$@/bin/python -m pytest -rP -p no:cacheprovider --confcutdir=tests tests/test_$@.py

.venvs/%/.installed: requirements/%.txt ../pyproject.toml
	$(PYTHON) -m venv .venvs/$*
	.venvs/$*/bin/python -m pip install --quiet torch==2.13.0
	.venvs/$*/bin/python -m pip install --quiet -r $< -e .. pytest
	touch $@
