PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin

.PHONY: run test faults lint docs model

run: $(VENV)/with-demo
	$(BIN)/triage-node demo $(ARGS)

test: $(VENV)/with-dev
	$(BIN)/pytest $(ARGS)

faults: $(VENV)/with-dev
	$(BIN)/python -m tests.faults $(ARGS)

lint: $(VENV)/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/with-dev
	$(BIN)/python docs/reference.py

model: $(VENV)/with-train
	$(BIN)/triage-node train $(DATA)/nih/labels.csv $(DATA)/body-parts/labels.csv \
		--output triage_node/model/bundled.npz

# Each target installs only the extra that it needs, and again when pyproject.toml changes.
$(VENV)/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "triage-node needs Python 3.11 or later, and $(PYTHON) is older or missing." >&2; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
