PYTHON ?= python3
BIN := .venv/bin
BUILD_INPUTS := pyproject.toml setup.py $(shell find native -name '*.pyx' -o -name '*.pxd')
# A file's tests stay on one worker, so that they share its fixtures.
WORKERS ?= 2
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

.PHONY: demo test test-full test-gpu test-asan test-aarch64 lint packages benchmark

demo: .venv/.runtime
	$(BIN)/vetcasa demo --out demo

test: lint packages .venv/.tensorrt
	$(PYTEST)

test-full: lint packages .venv/.tensorrt
	$(PYTEST) -m "not gpu"

packages:
	@.ci/packages

# On the device, in the environment that runs the analyzer: docs/install.md.
test-gpu:
	$(BIN)/pip install --quiet pytest hypothesis
	$(BIN)/pytest -m gpu -rs tests/inference/test_gpu.py

# The native modules, built apart with AddressSanitizer. It holds freed memory back, so the test
# of memory growth is left out.
test-asan: .venv/.development
	CFLAGS="-fsanitize=address -g" LDFLAGS=-fsanitize=address \
		$(BIN)/python setup.py --quiet build_ext --build-lib build/asan --build-temp build/asan-temp
	cd native && find . -name __init__.py -exec cp --parents {} ../build/asan \;
	LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(cc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=build/asan \
		$(BIN)/pytest tests/native tests/tracking tests/detection -k "not grow_memory" \
		--ignore tests/detection/test_accuracy.py

test-aarch64: .venv/.development
	@.ci/packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross mmdebstrap qemu-user-static
	.ci/aarch64 tests/native tests/tracking/test_casa.py tests/tracking/test_published.py \
		tests/tracking/test_tracker.py tests/tracking/test_trackevd.py \
		tests/detection/test_boxes.py tests/detection/test_points.py \
		tests/motility/test_kinematics.py -k "not grow_memory" \
		tests/cli/test_analysis.py::test_measure_agrees_with_the_analysis_that_wrote_the_tracks

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.development: $(BUILD_INPUTS) Makefile | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[export,dev]"
	# Its declared opencv-python would overwrite the headless wheel. Its metrics need only SciPy.
	$(BIN)/pip install --quiet --no-deps trackeval==1.3.0
	# An independent ASTM receiver. Its link layer and parser need none of what it declares.
	$(BIN)/pip install --quiet --no-deps labmcp-astm-lis==0.1.3
	touch $@ .venv/.runtime

# NVIDIA's parser and builder, which need no GPU, and the bindings of both ends of the range
# that we support. Their licence keeps them out of the repository, and they are x86-64 only.
.venv/.tensorrt: | $(BIN)/python
ifeq ($(shell uname -sm),Linux x86_64)
	$(BIN)/pip install --quiet tensorrt-rtx==1.7.1.116
	for version in 10.3.0 11.4.0.106; do $(BIN)/pip install --quiet --no-deps --upgrade \
		--target .venv/tensorrt/$$version tensorrt-cu12-bindings==$$version || exit; done
endif
	touch $@

# The peers are AGPL, and bring their own torch and OpenCV, so they get their own environment.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

benchmark: packages .venv/.development .venv-peers/.installed
	status=0; for script in scaling main_job trackers release; do \
		$(BIN)/python benchmarks/$$script.py || status=1; done; exit $$status
