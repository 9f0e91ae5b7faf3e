PYTHON ?= python3
RUN := scripts/with-env
ROS := .venv/ros/$(shell scripts/setup-ros --kind).built
DEMO := out/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: setup demo lint test test-colcon docs pins

setup: $(ROS)
	$(RUN) splat-slam doctor

.venv/installed: setup.py requirements/runtime.in requirements/dev.in requirements/pins.txt
	$(PYTHON) -c 'import sys; sys.exit(None if (3, 10) <= sys.version_info[:2] <= (3, 12) else "Use Python 3.10 to 3.12: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint requirements/pins.txt --requirement requirements/dev.in --editable .
	touch $@

# A folder's time changes when a file in it comes or goes.
$(ROS): .venv/installed requirements/ros.in requirements/ros-pins.txt scripts/setup-ros CMakeLists.txt package.xml \
		msg srv config launch rviz $(wildcard msg/*.msg srv/*.srv)
	scripts/setup-ros

demo: setup
	$(RUN) splat-slam run --holdout --out $(DEMO)/offline
	$(if $(findstring none,$(ROS)),@echo "The rest of the demo needs ROS.",$(RUN) python scripts/demo.py $(DEMO))

lint: $(ROS)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

test: setup lint
	$(RUN) pytest -p xdist -n 3

# Apart from `test`, because it compiles the package twice.
test-colcon: $(ROS)
	SPLAT_SLAM_COLCON=1 $(RUN) pytest test/packaging/test_install.py

docs: $(ROS)
	$(RUN) python scripts/settings_page.py > docs/settings.md

# Needs uv. torch pins its own CUDA libraries, which differ between its builds.
pins:
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate requirements/runtime.in requirements/dev.in \
		| grep -vE '^(nvidia-|cuda-|triton)' > requirements/pins.txt
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate requirements/ros.in \
		--constraint requirements/pins.txt \
		| awk -F== 'NR == FNR { pinned[$$1]; next } !($$1 in pinned)' requirements/pins.txt - > requirements/ros-pins.txt
