PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test test-site lab format

book: .venv/installed
	$(BIN)/qfusion book

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --durations 15

# After `make book`, with Chromium on the PATH.
test-site: .venv/installed
	$(BIN)/pytest -m browser

# Writes code as ruff does, and the executable pages as JupyterLab saves them.
format: .venv/installed
	$(BIN)/ruff format .
	awk 'FNR == 1 && $$0 == "---" { print FILENAME }' book/*.md book/*/*.md | xargs $(BIN)/jupytext --quiet --to md:myst --set-kernel python3

lab: .venv/installed
	$(BIN)/jupyter lab

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[lab,dev]"
	touch $@
