PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test conformance soundness sweep bench memory pretrained chat fuzz packed targets emulated web

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile --quiet

conformance: .venv/installed-test
	$(BIN)/python -m conformance $(ARGS)

soundness: .venv/installed-test
	SOUNDNESS=1 $(BIN)/pytest --capture no --verbose tests/deps/test_wheel.py tests/selection/test_closure.py
	$(BIN)/python -m conformance.closure

sweep: .venv/installed-test
	SWEEP=1 $(BIN)/pytest tests/sweep --quiet $(ARGS)

bench: .venv/installed-bench
	$(BIN)/python benchmarks/compare.py $(MODELS)
	$(BIN)/python benchmarks/runtimes.py $(MODELS)
	$(BIN)/python benchmarks/quantized.py $(MODELS)
	$(BIN)/python benchmarks/sparse.py
	$(BIN)/python benchmarks/worst_inputs.py
	$(BIN)/python benchmarks/kernel_choice.py

memory: .venv/installed-hf
	$(BIN)/python benchmarks/build_memory.py $(MODELS)

fuzz: .venv/installed-test
	$(BIN)/pytest tests/runtime/test_fuzz.py --fuzz-seconds $(or $(SECONDS),1200) --capture no $(ARGS)

packed: .venv/installed-test
	$(BIN)/pytest tests/ops --packed --numprocesses 2 --dist loadfile --quiet

targets: .venv/installed-test benchmarks/web/node_modules
	$(BIN)/pytest tests/targets -m apps --quiet
	$(BIN)/python benchmarks/every_target.py $(MODELS)

emulated: .venv/installed-test
	$(BIN)/pytest tests/ops --target $(or $(TARGET),cortex-m4) --numprocesses 2 --dist loadfile --quiet

web: .venv/installed-bench benchmarks/web/node_modules
	$(BIN)/python benchmarks/web.py $(MODELS)

pretrained: .venv/installed-hf
	$(BIN)/python benchmarks/pretrained.py $(MODELS)

chat: .venv/installed-hf
	$(BIN)/python examples/chat/compile_chat.py
	$(BIN)/python examples/chat/compare_chat.py

benchmarks/web/node_modules: benchmarks/web/package.json
	npm install --prefix benchmarks/web --no-package-lock --silent
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(PIP) --editable '.[$*]'
	touch $@
