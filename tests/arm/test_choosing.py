"""One AArch64 library takes the best instructions that it is sure of, and gives the same bits with each."""

import shutil

import pytest
import torch
from checks import require
from product.support import output_of

import rushlight
from benchmarks import tiny
from rushlight.errors import Note
from rushlight.loader.emulated import EmulatedContext
from rushlight.loader.folder import read_manifest
from rushlight.loader.guests import Qemu
from rushlight.loader.library import Library
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.emulators import Emulator
from rushlight.toolchain.targets import TARGETS

TARGET = TARGETS["android-arm64"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder, an input, and what this machine's own library gives for it."""
    (model, inputs), folder = tiny.load("odd_channels"), tmp_path_factory.mktemp("arm64")
    program, options = rushlight.trace(model, inputs), tiny.in_int8(inputs)
    rushlight.build(program, out=folder, target=TARGET.name, **options)
    x = torch.randn_like(inputs[0])
    return folder, x, rushlight.build(program, **options)(x)


def started(folder, code, *options):
    emulator = Emulator(require("qemu-aarch64"), "", options)

    def start(functions):
        return Qemu(code, {**functions, "model_use_instructions": 2}, TARGET, emulator)

    return EmulatedContext(folder, read_manifest(folder), TARGET, start)


def assert_runs_with(level, context, built):
    folder, x, expected = built
    assert read_manifest(folder)["target"]["levels"][context.guest.words_at(context.context, 1)[0]] == level
    assert torch.equal(Library(folder, read_manifest(folder), context=context)(x), expected)


@pytest.mark.parametrize(("processor", "level"), [("cortex-a53", "neon"), ("cortex-a76", "dotprod"), ("max", "i8mm")])
def test_init_takes_the_best(built, processor, level):
    assert_runs_with(level, started(built[0], built[0] / "libmodel.a", "-cpu", processor), built)


@pytest.fixture(scope="module")
def in_an_app(built, tmp_path_factory):
    """The code, where /proc/self/auxv cannot be opened."""
    folder, source = tmp_path_factory.mktemp("app"), (built[0] / "model.c").read_text()
    (folder / "model.c").write_text(source.replace("/proc/self/auxv", str(folder / "absent")))
    compile_object(folder, "model.c", "model.o", TARGET)
    return folder / "model.o"


@pytest.mark.parametrize(
    ("release", "processor", "level"),
    [
        *((release, "max", "neon") for release in ("3.18.140-perf", "4.4.302", "4.9.337-g1c2", "4.10", "4", "odd")),
        *((release, "max", "i8mm") for release in ("4.11.0", "4.14.190-perf+", "5.4", "10.0")),
        ("5.10.43-android12", "cortex-a76", "dotprod"),
        ("5.10.43-android12", "cortex-a53", "neon"),
    ],
)
def test_the_registers_are_read_only_where_linux_allows_it(built, in_an_app, release, processor, level):
    assert_runs_with(level, started(built[0], in_an_app, "-cpu", processor, "-r", release), built)


@pytest.mark.parametrize(("instructions", "level"), [(0, "neon"), (1, "dotprod"), (2, "neon"), (3, "i8mm")])
def test_the_application_can_say_what_there_is(built, in_an_app, instructions, level):
    context = started(built[0], in_an_app, "-cpu", "max", "-r", "4.9")
    assert context.guest.call("model_use_instructions", context.context, instructions) == 0
    assert_runs_with(level, context, built)


@pytest.mark.parametrize("processor", ["cortex-a53+crypto", "cortex-a76"])
def test_gcc_compiles_the_source_for_any_processor(built, tmp_path, processor):
    flags = f"-mcpu={processor} -O1 -Wall -Wextra -Werror -ffreestanding -fno-stack-protector -mno-outline-atomics"
    output_of(require("aarch64-linux-gnu-gcc"), *flags.split(), "-c", built[0] / "model.c", folder=tmp_path)
    assert_runs_with("i8mm", started(built[0], tmp_path / "model.o", "-cpu", "max"), built)


def test_the_java_example_tells_the_library(built, tmp_path):
    folder = shutil.copytree(built[0], tmp_path / "copy")
    assert "check(useInstructions(context, instructions()));" in (folder / "Example.java").read_text()
    compile_object(folder, "example-jni.c", "jni.o", TARGET)
    assert "U model_use_instructions" in output_of(require("llvm-nm"), "jni.o", folder=folder)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_the_apple_example_tells_the_library(tmp_path, quantize):
    with pytest.warns(Note):
        rushlight.build(torch.nn.Linear(8, 8), torch.ones(2, 8), tmp_path, target="ios-arm64", quantize=quantize)
    compile_object(tmp_path, "example.c", "example.o", TARGETS["ios-arm64"])
    needed = output_of(require("llvm-nm"), "--undefined-only", "example.o", folder=tmp_path)
    assert "sysctlbyname" in needed and ("model_use_instructions" in needed) == bool(quantize)
