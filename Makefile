# Each target sets up what it needs: a virtual environment in .venv and a build in build/.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
BUILD := build
export PATH := $(BIN):$(PATH)

CPP_FILES = $(shell find src bindings tests examples -name '*.cpp' -o -name '*.h')

.PHONY: build demo test test-cpp test-python lint format benchmark clean

build: $(VENV)/ready
	cmake -S . -B $(BUILD) -G Ninja --log-level=NOTICE -DSUREFOOT_PYTHON=ON -DSUREFOOT_TESTS=ON \
		-DPython_EXECUTABLE=$(BIN)/python -DCMAKE_EXPORT_COMPILE_COMMANDS=ON $(CMAKE_ARGS)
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
	python -m pytest $(ARGS)

lint: build $(VENV)/linters
	ruff check
	ruff format --check
	mypy
	clang-format --dry-run --Werror $(CPP_FILES)
	python tools/run_clang_tidy.py $(BUILD)

format: $(VENV)/linters
	ruff check --fix-only
	ruff format
	clang-format -i $(CPP_FILES)

benchmark: build
	python benchmarks/run.py $(ARGS)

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
