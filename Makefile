PYTHON ?= python3
VENV ?= .venv
DATA ?= ../shared/data
BIN := $(VENV)/bin
PINS := .ci/constraints.txt
JOBS ?= auto

ifeq ($(shell command -v uv),)
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
else
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python
endif

.PHONY: run test faults lint docs model pins

run: $(VENV)/with-demo
	$(BIN)/triage-node demo $(ARGS)

test: $(VENV)/with-dev
	$(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 4 --dist loadfile $(ARGS)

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

# The pins hold on Debian 12 and 13. A newer Python or another system may need other versions.
pins: $(VENV)/with-dev
	$(BIN)/uv pip compile pyproject.toml --extra dev --python-version 3.11 --python-platform linux \
		--quiet --upgrade --no-header --no-annotate --output-file $(VENV)/pins.txt
	{ echo '# The versions that CI and the image install. `make pins` renews them.'; \
		sed 's/$$/; sys_platform == "linux" and python_version < "3.14"/' $(VENV)/pins.txt; } >$(PINS)

# Each target installs only the extra that it needs, and again when the dependencies change.
$(VENV)/with-%: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) --constraint $(PINS) --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "triage-node needs Python 3.11 or later, and $(PYTHON) is older or missing." >&2; \
		echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
