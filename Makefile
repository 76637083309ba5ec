PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-long test-lowest lint lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable .
	touch $@

demo: install
	$(BIN)/ease demo

# Three processes keep two cores busy while tests wait on servers. BLAS threads would spin, and starve the others.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test: install
	$(PYTEST) -m "not long"

test-long: install
	$(PYTEST)

# The demo, on the oldest release of each library that pyproject.toml allows.
test-lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .lowest
	$(BIN)/uv pip install --quiet --python .lowest/bin/python --resolution lowest-direct --requirement pyproject.toml --all-extras .
	cd .lowest && bin/ease demo && bin/ease --config ease-demo/ease.toml status && bin/ease --help; \
		ended=$$?; bin/ease --config ease-demo/ease.toml database stop; exit $$ended

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
