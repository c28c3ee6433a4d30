PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed
INSTALLED_DEV := .venv/installed-dev

.PHONY: demo lab test test-gpu lint

demo: $(INSTALLED)
	$(BIN)/drivetrust run params/demo.yaml

# Given only a notebook, JupyterLab would serve its folder alone, and so no report in outputs.
lab: $(INSTALLED)
	$(BIN)/jupyter lab --ServerApp.root_dir=. notebooks/start_here.ipynb

# One thread for each process: the tests' models are too small to gain from more. The library is
# compiled first, or else with PYTHONDONTWRITEBYTECODE each of hundreds of processes would do that.
test: $(INSTALLED_DEV)
	$(BIN)/python -m compileall -q lib
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile

test-gpu: $(INSTALLED_DEV)
	$(BIN)/python -m pytest -q --gpu tests/models/test_hf*.py tests/models/test_live.py tests/study/test_callback.py

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing into .venv. The first time takes minutes, and several GB with torch for CUDA."
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(INSTALLED_DEV): pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(INSTALLED)

# An older Python, or Debian's without python3-venv, must leave no .venv for the next try to reuse.
.venv/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('drivetrust needs Python 3.11 or later; name one, as in: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }
