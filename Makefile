# Each target sets up what it needs: a virtual environment in .venv and a build in build/.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
BUILD := build
REFERENCE := $(BUILD)/reference
TORCH_PYTHON ?= $(REFERENCE)/bin/python
export PATH := $(BIN):$(PATH)

CONFIGURE = cmake -S . -G Ninja --log-level=NOTICE -DSUREFOOT_PYTHON=ON -DSUREFOOT_TESTS=ON \
	-DPython_EXECUTABLE=$(BIN)/python $(CMAKE_ARGS)
CPP_FILES = $(shell find src bindings tests examples -name '*.cpp' -o -name '*.h')

.PHONY: build demo test test-cpp test-python lint format benchmark conformance sweep sanitize reference clean

build: $(VENV)/ready
	$(CONFIGURE) -B $(BUILD) -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	cmake --build $(BUILD) --target _C
	@ln -sf $(CURDIR)/$(BUILD)/bindings/_C.*.so python/surefoot/
	@ln -sfn $(CURDIR)/$(BUILD)/bindings/stubs/_C python/surefoot/_C

demo: build
	@python examples/train_classifier.py $(ARGS)

test: test-cpp test-python

test-cpp: build
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure

test-python: build
	python -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: build $(VENV)/linters
	ruff check
	ruff format --check
	mypy
	@clang-format --dry-run --Werror $(CPP_FILES)
	python tools/run_clang_tidy.py $(BUILD)

format: $(VENV)/linters
	ruff check --fix-only
	ruff format
	@clang-format -i $(CPP_FILES)

benchmark: build $(TORCH_PYTHON)
	python benchmarks/run.py --torch-python $(TORCH_PYTHON) $(ARGS)

REPLAY = python tests/conformance/replay.py $(BUILD)/samples --api tests/conformance/api.txt

conformance: build $(BUILD)/samples/index.json $(TORCH_PYTHON)
	$(REPLAY) --tier 1 --min-pass 0.995
	$(REPLAY) --min-pass 0.98
	python tests/conformance/compare_programs.py --torch-python $(TORCH_PYTHON)

sweep: build
	python tests/sweep/run.py $(ARGS)

# Python itself is not instrumented, so the sanitizer's run-time library is loaded ahead of it.
SANITIZED := $(BUILD)/sanitize
SANITIZED_TESTS := layer_kernels sequence_kernels products small_ops narrow_registers \
	moving_kernels graph_optimisation graph_file
UNDER_SANITIZER = \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONPATH=$(SANITIZED) python
sanitize: $(VENV)/ready
	$(CONFIGURE) -B $(SANITIZED) -DCMAKE_BUILD_TYPE=Sanitize
	cmake --build $(SANITIZED)
	$(SANITIZED)/tests/cpp/cpp_tests --gtest_brief=1
	rm -rf $(SANITIZED)/surefoot && cp -R python/surefoot $(SANITIZED)/ && rm -f $(SANITIZED)/surefoot/_C*
	cp $(SANITIZED)/bindings/_C.*.so $(SANITIZED)/surefoot/
	$(UNDER_SANITIZER) -m pytest --capture=sys $(SANITIZED_TESTS:%=tests/python/test_%.py)
	$(UNDER_SANITIZER) tests/sweep/run.py $(ARGS)

reference: build
	python tools/generate_reference.py

clean:
	rm -rf $(BUILD) python/surefoot/_C python/surefoot/_C.*.so

# The environment imports the package from python/, where `build` links the extension.
$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group develop
	echo $(CURDIR)/python > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/surefoot.pth"
	touch $@

$(VENV)/linters: $(VENV)/ready
	$(BIN)/python -m pip install --quiet --group lint
	touch $@

# PyTorch is only the reference. Its conda-forge build is a tenth the size of the one on PyPI.
$(REFERENCE)/bin/python:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/$(REFERENCE) --channel conda-forge \
			python=3.11 pytorch-cpu=2.13 numpy pip && $@ -m pip install --quiet expecttest; \
	else \
		$(PYTHON) -m venv $(REFERENCE) && $@ -m pip install --quiet 'torch==2.13.*' numpy expecttest; \
	fi || { rm -rf $(REFERENCE); false; }

$(BUILD)/samples/index.json: $(addprefix tests/conformance/,record.py codec.py verdict.py) | $(TORCH_PYTHON)
	$(TORCH_PYTHON) tests/conformance/record.py $(BUILD)/samples

# Needs a GPU and no network: it installs nothing, and takes its tools from .venv if that exists and
# otherwise from $(PYTHON). Each step is also a target, and one that fails does not stop the next.
# PyTorch is timed too if CUDA_TORCH_PYTHON has it.
CUDA_TORCH_PYTHON ?= $(shell PATH='$(subst $(BIN):,,$(PATH))'; command -v $(PYTHON))
CUDA_PYTHON = PYTHONPATH=$(CURDIR)/python $(PYTHON)
COMPUTE_SANITIZER ?= compute-sanitizer
CUDA_STEPS := $(addprefix test-cuda-,ops sweep sanitizer demo benchmark)
.PHONY: test-cuda build-cuda $(CUDA_STEPS)
test-cuda:
	@$(MAKE) --no-print-directory --keep-going --jobs=1 $(CUDA_STEPS)

build-cuda:
	$(CONFIGURE) -B $(BUILD) -DPython_EXECUTABLE="$$(command -v $(PYTHON))"
	cmake --build $(BUILD) --target _C
	@ln -sf $(CURDIR)/$(BUILD)/bindings/_C.*.so python/surefoot/
	$(CUDA_PYTHON) -m surefoot --doctor
	$(CUDA_PYTHON) -c 'import surefoot; surefoot.cuda.init()'

test-cuda-ops: build-cuda
	$(CUDA_PYTHON) -m pytest tests/cuda $(ARGS)

test-cuda-sweep: build-cuda
	$(CUDA_PYTHON) tests/sweep/run.py --device cuda --part ops --calls 20000 --jobs 4 $(SWEEP_ARGS)

test-cuda-sanitizer: build-cuda
	for tool in $(if $(COMPUTE_SANITIZER),memcheck racecheck synccheck); do \
		PYTHONPATH=$(CURDIR)/python $(COMPUTE_SANITIZER) --tool $$tool --error-exitcode 1 \
			--report-api-errors no $(PYTHON) -m pytest -q \
			tests/cuda/test_kernels.py tests/cuda/test_libraries.py tests/cuda/test_graphs.py \
			$(ARGS) || exit; \
	done

test-cuda-demo: build-cuda
	$(CUDA_PYTHON) examples/train_classifier.py --device cuda --output $(BUILD)/classifier.png \
		$(DEMO_ARGS)

test-cuda-benchmark: build-cuda
	$(CUDA_PYTHON) benchmarks/run_cuda.py --torch-python $(CUDA_TORCH_PYTHON)
