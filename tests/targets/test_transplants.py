"""Code that no emulator here can load still gives the right answers, once it is moved into a Linux library."""

import json
import re
import shutil
from pathlib import Path

import pytest
from checks import require
from product.support import output_of
from targets.support import assert_follows_the_model, runnable

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.toolchain.compiler import compile_library
from rushlight.toolchain.targets import TARGETS

API = ["net_init", "net_forward", "net_reset"]
IMAGE = """
typedef unsigned long word;
__asm__(".text\\n.balign 16384\\nimage: .incbin \\"image\\"");
extern __attribute__((visibility("hidden"))) char image[];
#define WORDS word a, word b, word c, word d, word e, word f, word g
#define FORWARD(name, abi, offset) \\
    int name(WORDS) { return ((abi int (*)(WORDS))(image + offset))(a, b, c, d, e, f, g); }
"""


def transplanted(folder, image, offsets, host, abi=""):
    """The image imports nothing and has no relocations, so it runs wherever it lies."""
    (folder / "image").write_bytes(image)
    (folder / "net.c").write_text(IMAGE + "".join(f"FORWARD({name}, {abi}, {offsets[name]})\n" for name in API))
    compile_library(folder, "net", TARGETS[runnable(host)], API)
    (folder / "manifest.json").write_text(json.dumps(read_manifest(folder) | {"target": TARGETS[host].description()}))
    return rushlight.load(folder)


@pytest.mark.parametrize(
    ("target", "host"),
    [("macos-arm64", "linux-aarch64-dotprod"), ("ios-arm64", "linux-aarch64"), ("macos-x86_64", "linux-x86_64")],
)
def test_a_dylibs_code(built, tmp_path, target, host):
    library = shutil.copytree(built(target), tmp_path / "copy") / "libnet.dylib"
    offsets = {name: f"0x{at}" for at, name in re.findall(r"(\w+) T _(\w+)", output_of(require("llvm-nm"), library))}
    assert_follows_the_model(transplanted(library.parent, library.read_bytes(), offsets, host))


def test_a_dlls_code_at_each_level(built, tmp_path):
    library = shutil.copytree(built("windows-x86_64"), tmp_path / "copy") / "net.dll"
    listed, image = output_of(require("llvm-readobj"), "--sections", "--coff-exports", library), bytearray()
    for row in re.findall(r"VirtualAddress: (\w+)\s+RawDataSize: (\w+)\s+PointerToRawData: (\w+)", listed):
        address, size, start = (int(each, 0) for each in row)
        image = image.ljust(address, b"\0") + library.read_bytes()[start : start + size]
    offsets = dict(re.findall(r"Name: (\w+)\s+RVA: (\w+)", listed))
    loaded = transplanted(library.parent, image, offsets, "linux-x86_64", "__attribute__((ms_abi))")
    assert_follows_the_model(loaded)
    loaded.reset()
    loaded.entry(None).context.use_variant(0)
    assert_follows_the_model(loaded)


def test_the_avx512_level_with_its_intrinsics_in_plain_c(built, tmp_path):
    """The other levels become portable, and the processor is said to have everything."""
    folder, intrinsics = tmp_path / "copy", Path(__file__).parents[1] / "kernels" / "intrinsics_in_c.h"
    source = (shutil.copytree(built("linux-x86_64"), folder) / "net.c").read_text()
    lower, _, highest = source.rpartition("#if defined(__x86_64__)\n#include <immintrin.h>")
    highest = re.sub(r"#pragma clang attribute .*|__asm__.*", "", highest)
    highest = re.sub(r"(#define RL_CPU_CAN_RUN_on_avx512) .*", r"\1 1", highest)
    (folder / "net.c").write_text(f'{lower.replace("defined(__x86_64__)", "0")}#if 1\n#include "{intrinsics}"{highest}')
    output_of(require("clang"), "-w", "-shared", "-fPIC", "net.c", "-lm", "-o", "libnet.so", folder=folder)
    native = read_manifest(built("native"))["target"]
    (folder / "manifest.json").write_text(json.dumps(read_manifest(folder) | {"target": native}))
    library = rushlight.load(folder)
    assert library.entry(None).context._context.raw[0] == 2
    assert_follows_the_model(library)
