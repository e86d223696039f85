# Each target sets up .venv as far as it needs. Only Python 3.11 or later has to be installed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-quick lint docs clean

install: .venv/.installed

demo: install
	$(BIN)/stream-gnm demo $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest $(ARGS)

test-quick: .venv/.installed-dev
	$(BIN)/pytest -n auto -m 'not (broker or browser or slow)' $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The settings reference and the messages' schemas are generated from the models.
docs: install
	$(BIN)/python -m docs.generate

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --disable-pip-version-check --editable '.[dev,fast,paper,train]'
	touch $@
