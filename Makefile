PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
SOURCE := backedge tui agent corpus examples
SCREEN_FLOWS := attached debugging inputs interrupts main_job real_terminal review starting time_travel

.PHONY: run test lint test-cold test-oldest test-installs test-models server-env bench docs pins

run: $(INSTALLED)
	@$(BIN)/backedge $(ARGS)

test: $(INSTALLED)
	@# Where Python may not write bytecode, each process would compile every edited file again.
	@$(BIN)/python -m compileall -q $(SOURCE)
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# The import contracts are about the package as it is installed.
	@rm -rf build/installed && mkdir -p build/installed && cp -R backedge build/installed
	@cp -R $(filter-out backedge,$(SOURCE)) build/installed/backedge
	cd build/installed && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

# The probe's tests and the main screen flows, with nothing preloaded and with real hosts behind the screen.
test-cold: $(INSTALLED)
	@$(BIN)/python -m compileall -q $(SOURCE)
	BACKEDGE_TEST_COLD=1 BACKEDGE_TEST_ROUNDS=1 $(BIN)/pytest -n auto --dist worksteal tests/probe \
		tests/service/test_headless.py $(SCREEN_FLOWS:%=tests/tui/test_%.py) $(ARGS)

# The probe's and the host's tests on the oldest LangGraph that Backedge supports.
test-oldest: .venv-oldest/.installed
	.venv-oldest/bin/pytest -n auto tests/probe tests/host tests/core/test_explain.py tests/examples/test_time_travel.py \
		tests/examples/test_stepped_equals_plain.py $(ARGS)

# A plain wheel at the lowest and the newest versions, on projects that have their own Python.
# Then the tests that need those projects.
test-installs: $(INSTALLED)
	scripts/test-installs $(ARGS)
	BACKEDGE_REQUIRE_SERVICES=1 $(BIN)/pytest -n auto -m installs

# Downloads models, and runs the agent on them.
test-models:
	scripts/test-models $(ARGS)

# `langgraph dev`, for the tests of `attach`. Its packages are under the Elastic License, so they are kept apart.
server-env: .venv-server/.installed

# Linux only. It needs PostgreSQL's server programs, and keeps about 4 GB of databases in .bench/.
bench: $(INSTALLED) .venv-rival/.installed
	$(BIN)/python -m compileall -q $(SOURCE)
	PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

docs: $(INSTALLED)
	$(BIN)/python -X utf8 scripts/reference.py > docs/reference.md
	$(BIN)/python scripts/findings.py
	$(BIN)/python scripts/screenshot.py

# Rewrites the development pins from what is installed.
pins:
	$(BIN)/pip list --format=freeze --exclude-editable --exclude pip > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Backedge needs Python 3.11 or newer: set PYTHON=")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q $(SOURCE)
	@touch $@

.venv-oldest/.installed: pyproject.toml tests/oldest.txt
	test -x .venv-oldest/bin/pip || $(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --requirement tests/oldest.txt --editable '.[postgres]'
	@touch $@

.venv-server/.installed: tests/server/requirements.txt
	test -x .venv-server/bin/pip || $(PYTHON) -m venv .venv-server
	.venv-server/bin/pip install --quiet --requirement $<
	@touch $@

# A baseline for the benchmarks. It pins old libraries.
.venv-rival/.installed:
	$(PYTHON) -m venv .venv-rival
	.venv-rival/bin/pip install --quiet 'langgraph-checkpoint-cli[sqlite]==0.1.0'
	@touch $@
