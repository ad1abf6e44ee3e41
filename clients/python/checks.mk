# The checks of the Python package. The Makefile includes this file.

PYTHON_VENV := .tools/python
WITH_PYTHON = cd clients/python && PATH="$(CURDIR)/$(PYTHON_VENV)/bin:$$PATH"

.PHONY: test-python lint-python

# Set GATEWAY_UNDER_TEST to choose the binary yourself.
test-python: $(if $(GATEWAY_UNDER_TEST),,build) $(PYTHON_VENV)/installed ## Test the Python package against the binary
	$(WITH_PYTHON) && GATEWAY_UNDER_TEST="$(or $(abspath $(GATEWAY_UNDER_TEST)),$(DEBUG))" pytest --quiet

lint-python: $(PYTHON_VENV)/installed ## Check it with ruff and mypy
	$(WITH_PYTHON) && ruff format --check . && ruff check . && mypy

$(PYTHON_VENV)/installed: clients/python/requirements.txt
	python3 -m venv $(PYTHON_VENV)
	$(PYTHON_VENV)/bin/pip install --quiet --no-compile --requirement $<
	touch $@
