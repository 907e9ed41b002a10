PYTHON ?= python3
# TORCH=2.14.1 takes that release in place of the one in constraints.txt, in an environment of its own.
TORCH :=
VENV := .venv$(if $(TORCH),-torch-$(TORCH))
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint $(VENV)/constraints.txt

.PHONY: demo test test-long conformance soundness sweep bench race accuracy memory onnx pretrained tasks chat fuzz soak packed targets emulated web arm detectors

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: $(VENV)/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(if $(TORCH),,$(BIN)/mypy)
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile --quiet

test-long: $(VENV)/installed-test
	$(BIN)/pytest --long -m long --numprocesses 2 --dist loadfile --quiet

conformance: $(VENV)/installed-test
	$(BIN)/python -m conformance $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m conformance.onnx_nodes --jobs 2)

soundness: $(VENV)/installed-test
	SOUNDNESS=1 $(BIN)/pytest --capture no --verbose tests/deps/test_wheel.py tests/selection/test_closure.py
	$(BIN)/python -m conformance.closure

sweep: $(VENV)/installed-test
	SWEEP=1 $(BIN)/pytest tests/sweep --quiet $(ARGS)

bench: $(VENV)/installed-bench
	$(BIN)/python benchmarks/compare.py $(MODELS)
	$(BIN)/python benchmarks/runtimes.py $(MODELS)
	$(BIN)/python benchmarks/quantized.py $(MODELS)
	$(BIN)/python benchmarks/sparse.py
	$(BIN)/python benchmarks/worst_inputs.py
	$(BIN)/python benchmarks/kernel_choice.py
	$(BIN)/python benchmarks/scaling.py $(MODELS)

race: $(VENV)/installed-bench
	$(BIN)/python benchmarks/race.py models $(ARGS)
	$(BIN)/python benchmarks/race.py layers --seed $(or $(SEED),82) $(ARGS)

# timm would bring a torchvision that is built for CUDA.
accuracy: $(VENV)/installed-bench
	$(PIP) --no-deps timm
	$(BIN)/python benchmarks/quantized_accuracy.py $(MODELS)

memory: $(VENV)/installed-hf
	$(BIN)/python benchmarks/build_memory.py $(MODELS)

fuzz: $(VENV)/installed-test
	$(BIN)/pytest tests/runtime/test_fuzz.py --fuzz-seconds $(or $(SECONDS),1200) --capture no $(ARGS)
	$(BIN)/pytest tests/tasks/test_tokenizers.py -k sanitizers --long --fuzz-seconds 60 --quiet

soak: $(VENV)/installed-test
	$(BIN)/pytest tests/product/test_soak.py --soak-seconds $(or $(SECONDS),300) --capture no --quiet

packed: $(VENV)/installed-test
	$(BIN)/pytest tests/ops --packed --numprocesses 2 --dist loadfile --quiet

targets: $(VENV)/installed-test $(VENV)/installed-browser benchmarks/web/node_modules
	$(BIN)/pytest -m 'apps or hosts' --quiet
	$(BIN)/python benchmarks/every_target.py $(MODELS)

emulated: $(VENV)/installed-test
	$(BIN)/pytest tests/ops --target $(or $(TARGET),cortex-m4) --numprocesses 2 --dist loadfile --quiet

arm: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.arm $(ARGS)

web: $(VENV)/installed-bench benchmarks/web/node_modules
	$(BIN)/python benchmarks/web.py $(MODELS)

# Silero's package would bring torchaudio, and only its file is needed.
onnx: $(VENV)/installed-test $(VENV)/installed-bench
	$(PIP) --no-deps silero-vad
	$(BIN)/pytest tests/onnx_models -m pretrained --quiet
	$(BIN)/python benchmarks/onnx_files.py published $(ARGS)
	$(BIN)/python benchmarks/onnx_files.py exporters $(ARGS)

pretrained: $(VENV)/installed-hf
	$(BIN)/python benchmarks/pretrained.py $(MODELS)

chat: $(VENV)/installed-hf
	$(BIN)/rushlight build hf:HuggingFaceTB/SmolLM2-135M-Instruct --task generate --quantize int8 --name lm -o build/chat
	cc examples/chat/chat.c -Ibuild/chat build/chat/liblm.a -o build/chat/chat
	build/chat/chat build/chat/lm.weights

tasks: $(VENV)/installed-test $(VENV)/installed-bench
	$(BIN)/pytest tests/tasks tests/test_tutorial.py -m pretrained --capture no --quiet $(ARGS)

# torchvision's wheel needs the CUDA build of torch, which TORCH=2.14.1 brings.
detectors: $(VENV)/installed-detectors
	$(BIN)/pytest tests/detectors -m detectors --capture no --quiet $(ARGS)

benchmarks/web/node_modules: benchmarks/web/package.json
	npm install --prefix benchmarks/web --no-package-lock --silent
	touch $@

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	sed '$(if $(TORCH),s/^torch==.*/torch==$(TORCH)/)' constraints.txt > $(VENV)/constraints.txt
	$(PIP) --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(PIP) --editable '.[$*]'
	touch $@
