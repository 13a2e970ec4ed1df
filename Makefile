PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test lint docs benchmark display

run: .venv/.installed display
	$(BIN)/napari-ultrasound --sample bubbles

test: .venv/.installed
	$(BIN)/python scripts/display_libraries.py --headless
	$(BIN)/python -m pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/npe2 validate --imports napari.yaml

docs: .venv/.installed
	$(BIN)/python scripts/write_reference.py
	$(BIN)/mkdocs build --strict

benchmark: .venv/.installed
	$(BIN)/python benchmarks/run_all.py

display: .venv/.installed
	$(BIN)/python scripts/display_libraries.py

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
