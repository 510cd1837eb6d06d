PYTHON ?= python3

.PHONY: demo test install

demo: install
	.venv/bin/doorward demo $(ARGS)

test: install
	.venv/bin/pytest --numprocesses 2 --dist loadgroup $(ARGS)

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "doorward needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --editable '.[test]'
	touch $@
