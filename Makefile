SHELL := bash
BIN := .venv/bin
INSTALLED := .venv/installed
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)

# The file's name reaches the shell as a variable, so no character in it is taken for code.
override VIDEO := $(value VIDEO)
export VIDEO

.PHONY: demo platform-demo test lint install weights pins

demo: install
ifeq ($(VIDEO),)
	$(BIN)/herdmark demo --out demo
else
	$(BIN)/herdmark identify --farm demo --out demo/own -- "$${VIDEO/#\~\//$$HOME/}"
endif

platform-demo: install
	$(BIN)/herdmark platform-demo

# Compiled first: the tests start the command hundreds of times, and Python may be set not to cache it.
test: install
	$(BIN)/python -m compileall -q libs services
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --durations 15

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	@test -n "$(PYTHON)" || { echo "herdmark needs Python 3.11 or later, and none was found." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --requirement requirements.txt --editable .
	touch $@

weights: install
	for recipe in configs/pretrain/*.toml; do \
		$(BIN)/herdmark pretrain $$recipe --out libs/herdmark/weights || exit; done

# Needs uv. Run it after a change to the dependencies in pyproject.toml.
pins:
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make pins" --output-file requirements.txt
