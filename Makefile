PYTHON ?= python$(file < .python-version)
VENV ?= .venv
JOBS ?= $(shell nproc)

.PHONY: demo test lint

demo: $(VENV)/installed
	$(VENV)/bin/dactd demo

# Each pytest worker loads its own recognizer, so --maxprocesses bounds the memory.
test: $(VENV)/installed-dev
	scripts/install-test-packages
	$(VENV)/bin/dactd prepare
	$(VENV)/bin/pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

# An editable install records the packages and entry points of setup.cfg, so any change to it reinstalls.
$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed tests/requirements.txt
	$(VENV)/bin/pip install --editable '.[dev]'
	$(VENV)/bin/pip install --no-deps --requirement tests/requirements.txt
	touch $@
