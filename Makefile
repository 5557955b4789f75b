PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-flows test-formats test-services test-wheel test-extra lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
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

# torchvision needs another torch than the one that the rest is tested with.
test-extra: .venv-extra/.installed
	.venv-extra/bin/pytest -q tests/extra

.venv-extra/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-extra
	grep -v '^torch==' constraints.txt > .venv-extra/constraints.txt
	.venv-extra/bin/pip install --quiet --no-compile torch==2.14.1 torchvision==0.29.1
	.venv-extra/bin/pip install --quiet --no-compile --constraint .venv-extra/constraints.txt \
		--editable '.[torchvision,brisque]' pytest
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry oldfilm flows schemas tasks

bench: install
	$(BIN)/python -m benchmarks $(ARGS)
