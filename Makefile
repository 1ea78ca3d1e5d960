PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint pins

run: $(INSTALLED)
	@$(BIN)/backedge $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n auto $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites the development pins from what is installed.
pins:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Backedge needs Python 3.11 or newer: set PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
