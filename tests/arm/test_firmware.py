"""The archive suits a vendor's toolchain, and so does the source."""

import pytest
import torch
from checks import require
from product.support import output_of
from targets.support import runnable

import rushlight
from benchmarks import tiny
from rushlight.errors import Note
from rushlight.loader.emulated import EmulatedContext
from rushlight.loader.folder import read_manifest
from rushlight.loader.guests import Qemu
from rushlight.loader.library import Library
from rushlight.toolchain.emulators import emulator_for
from rushlight.toolchain.targets import TARGETS

GCC_FLAGS = {
    "cortex-m0plus": "-mthumb -mcpu=cortex-m0plus",
    "cortex-m4": "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    "cortex-m55": "-mcpu=cortex-m55 -mfloat-abi=hard",
}
APPLICATION = """#include "model.h"
enum size { SMALL } size;
__WCHAR_TYPE__ letter;
int _start(model_context *context) { return model_forward(context, 0, 0); }
"""
C_LIBRARY = """void *memcpy(void *to, const void *from, __SIZE_TYPE__ count) {
    while (count--) ((volatile char *)to)[count] = ((const char *)from)[count];
    return to;
}
void *memset(void *to, int byte, __SIZE_TYPE__ count) {
    while (count--) ((volatile char *)to)[count] = byte;
    return to;
}
"""


@pytest.fixture(scope="module", params=GCC_FLAGS)
def built(request, tmp_path_factory):
    (model, inputs), folder = tiny.load("odd_channels"), tmp_path_factory.mktemp("firmware")
    library = rushlight.build(model, inputs, folder, target=runnable(request.param), **tiny.in_int8(inputs))
    return request.param, folder, inputs, library(*inputs)


@pytest.mark.parametrize("sizes", ["-fshort-enums -fshort-wchar", "-fno-short-enums"])
def test_gcc_links_the_archive_with_no_warning(built, tmp_path, sizes):
    core, folder, *_ = built
    (tmp_path / "main.c").write_text(APPLICATION)
    flags = f"{GCC_FLAGS[core]} {sizes} -ffreestanding -nostdlib -Wl,--fatal-warnings".split()
    output_of(require("arm-none-eabi-gcc"), *flags, f"-I{folder}", "main.c", folder / "libmodel.a", folder=tmp_path)
    attributes = output_of(require("arm-none-eabi-readelf"), "-A", folder / "libmodel.a")
    assert "Tag_ABI_PCS_wchar_t: None" in attributes and "Tag_ABI_enum_size: Unused" in attributes


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_source_gives_the_same_bits_from_gcc(built, tmp_path, level):
    core, folder, inputs, expected = built
    (tmp_path / "c.c").write_text(C_LIBRARY)
    flags = f"{GCC_FLAGS[core]} {level} -std=c11 -Wall -Wextra -Werror -ffreestanding -nostdlib -r -o model.o".split()
    output_of(require("arm-none-eabi-gcc"), *flags, folder / "model.c", "c.c", "-lgcc", folder=tmp_path)
    target, manifest = TARGETS[core], read_manifest(folder)
    context = EmulatedContext(
        folder, manifest, target, lambda functions: Qemu(tmp_path / "model.o", functions, target, emulator_for(target))
    )
    assert torch.equal(Library(folder, manifest, context=context)(*inputs), expected)


def test_int8_without_calibration_says_what_it_costs():
    with pytest.warns(Note, match="more RAM than float32"):
        rushlight.build(torch.nn.Linear(8, 8), torch.randn(2, 8), target=runnable("cortex-m4"), quantize="int8")
