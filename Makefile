PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-wheel

demo: .venv/installed
	$(BIN)/lineament demo -o demo

test: .venv/installed
	OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# What `pip install .` gives a user today: the newest release of everything but torch,
# which is large, and so is linked from .venv.
test-wheel: .venv/installed
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$scratch" .; \
	$(PYTHON) -m venv "$$scratch/venv"; \
	find "$$PWD"/.venv/lib/*/site-packages -maxdepth 1 \
		\( -name '*torch*' -o -name 'nvidia*' -o -name 'cuda*' -o -name 'triton*' \) \
		-exec ln -s {} "$$scratch"/venv/lib/*/site-packages \; ; \
	"$$scratch/venv/bin/python" -m pip install --quiet --no-compile \
		"$$scratch"/*.whl $$(grep '^torch==' constraints.txt); \
	"$$scratch/venv/bin/python" -I tests/main_job.py "$$scratch"

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
