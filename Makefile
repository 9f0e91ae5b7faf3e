PYTHON ?= python3
RUN := scripts/with-env
ROS := .venv/ros/$(shell scripts/setup-ros --kind).built
DEMO := out/demo-$(shell date +%Y%m%d-%H%M%S)

# At the mapping node's priority, which would starve beside anything higher.
YIELDING := nice -n 10 $(RUN)
PYTEST := pytest -p xdist -n 2 --dist loadfile

.PHONY: setup kernels demo lint test test-nodes test-library test-colcon docs pins

setup: $(ROS) kernels

# Needs no ROS, so that `make -j2` compiles both at once.
kernels: .venv/installed
	.venv/bin/splat-slam doctor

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
	$(YIELDING) mypy
	$(RUN) lint-imports

# The node tests mostly wait, and the others use the time.
test: setup
	$(MAKE) --no-print-directory --jobs 2 --output-sync --assume-old kernels test-nodes lint test-library

test-nodes: setup
	$(if $(findstring none,$(ROS)),@echo "The node tests need ROS.",$(RUN) $(PYTEST) test/ros)

test-library: setup
	$(YIELDING) $(PYTEST) --ignore test/ros

# Apart from `test`, because it compiles the interfaces again.
test-colcon: $(ROS)
	SPLAT_SLAM_COLCON=1 $(YIELDING) pytest test/packaging/test_install.py -k bare_colcon

docs: $(ROS)
	$(RUN) python scripts/settings_page.py > docs/settings.md

# Needs uv. torch pins its own CUDA libraries, which differ between its builds.
pins:
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate requirements/runtime.in requirements/dev.in \
		| grep -vE '^(nvidia-|cuda-|triton)' > requirements/pins.txt
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate requirements/ros.in \
		--constraint requirements/pins.txt \
		| awk -F== 'NR == FNR { pinned[$$1]; next } !($$1 in pinned)' requirements/pins.txt - > requirements/ros-pins.txt
