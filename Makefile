PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: all demo test faults benchmark endurance accuracy format

all: $(READY)

# uv does the installing because it unpacks torch many times faster than pip, and shows progress. Without compiled
# bytecode every command would start seconds later wherever Python may not write its own.
$(READY): pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --system-certs --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/wearline demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/pytest --numprocesses 2 --dist loadfile

faults: $(READY)
	PYTHONPATH=benchmarks $(BIN)/python tests/faults.py

benchmark: $(READY)
	$(BIN)/python benchmarks/speed.py

endurance: $(READY)
	$(BIN)/python benchmarks/endurance.py

accuracy: $(READY)
	$(BIN)/python benchmarks/accuracy.py

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
