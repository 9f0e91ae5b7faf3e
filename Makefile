PYTHON ?= python3
RUN := scripts/with-env

.PHONY: setup demo lint test docs pins

setup: .venv/installed
	$(RUN) splat-slam doctor

.venv/installed: setup.py requirements/dev.in requirements/pins.txt
	$(PYTHON) -c 'import sys; sys.exit(None if (3, 10) <= sys.version_info[:2] <= (3, 12) else "Use Python 3.10 to 3.12: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint requirements/pins.txt --requirement requirements/dev.in --editable .
	touch $@

demo: setup
	$(RUN) splat-slam run --holdout --out out/demo-$$(date +%Y%m%d-%H%M%S)

lint: .venv/installed
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

test: setup lint
	$(RUN) pytest

docs: .venv/installed
	$(RUN) python scripts/settings_page.py > docs/settings.md

# Needs uv. torch pins its own CUDA libraries, which differ between its builds.
pins:
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate setup.py requirements/dev.in \
		| grep -vE '^(nvidia-|cuda-|triton)' > requirements/pins.txt
