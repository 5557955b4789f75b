PYTHON ?= python$(file <.python-version)
BIN := .venv/bin

.PHONY: install demo test test-flows test-formats test-services test-wheel test-extra lint bench

install: .venv/.installed

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

# pip compiles OpenTimelineIO, which without CMAKE_ARGS can pick another Python from the PATH.
.venv/.installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	CMAKE_ARGS=-DPYBIND11_FINDPYTHON=ON $(BIN)/pip install --quiet --constraint constraints.txt \
		--editable '.[dev,torchvision,brisque]'
	touch $@

demo: install
	$(BIN)/oldfilm demo --out demo

test: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-flows: install
	$(BIN)/pytest -q tests/flows/test_*.py

test-formats: install
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal tests/formats/test_*.py

test-services: install .servers/.installed
	OLDFILM_SERVERS=$(CURDIR)/.servers $(BIN)/pytest -q tests/services/test_*.py

.servers/.installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.servers --override-channels \
		--channel conda-forge seaweedfs=4.18 postgresql
	touch $@

test-wheel: install
	$(BIN)/pytest -q tests/wheel/test_*.py

test-extra: install
	$(BIN)/pytest -q tests/extra/test_*.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry oldfilm flows schemas tasks

bench: install
	$(BIN)/python -m benchmarks $(ARGS)
