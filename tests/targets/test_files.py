"""Each target's files are in its format, export the API and import nothing. LLVM's own tools read them."""

import json
import re
import shutil

import pytest
import torch
from checks import require
from elftools.elf.elffile import ELFFile
from product.support import FILES, contents, output_of
from targets.support import ANDROID, APPLE, OTHER_CORES, RUNNABLE

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.report.size.accounts import accounts_of
from rushlight.report.size.charges import HEADERS
from rushlight.toolchain import systems
from rushlight.toolchain.compiler import compile_library, target_flags
from rushlight.toolchain.linker import extract, link_shared
from rushlight.toolchain.targets import TARGETS, described_target
from rushlight.toolchain.zig import zig

API = {"net_init", "net_forward", "net_reset", "net_use_threads"}
FORMATS = {
    "linux-x86_64": ("libnet.so", "elf64-x86-64"),
    "linux-aarch64": ("libnet.so", "elf64-littleaarch64"),
    "linux-armv7": ("libnet.so", "elf32-littlearm"),
    "android-armv7": ("libnet.so", "elf32-littlearm"),
    "linux-riscv64": ("libnet.so", "elf64-littleriscv"),
    "android-arm64": ("libnet.so", "elf64-littleaarch64"),
    "android-x86_64": ("libnet.so", "elf64-x86-64"),
    "macos-arm64": ("libnet.dylib", "Mach-O arm64"),
    "macos-x86_64": ("libnet.dylib", "Mach-O 64-bit x86-64"),
    "ios-arm64": ("libnet.dylib", "Mach-O arm64"),
    "ios-simulator-arm64": ("libnet.dylib", "Mach-O arm64"),
    "ios-simulator-x86_64": ("libnet.dylib", "Mach-O 64-bit x86-64"),
    "windows-x86_64": ("net.dll", "COFF-x86-64"),
    **dict.fromkeys(["cortex-m4", *OTHER_CORES], ("libnet.a", "elf32-littlearm")),
}


def symbols(path, *options):
    listed = output_of(require("llvm-nm"), "--format=posix", *options, path).splitlines()
    return {line.split()[0].removeprefix("_") for line in listed if line and not line.endswith(":")}


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.long(keep=8)
def test_the_archive_exports_the_api_and_imports_nothing(built, target):
    (library, file_format), archive = FORMATS[target], built(target) / "libnet.a"
    for file in (archive, built(target) / library):
        assert f"Format: {file_format}" in output_of(require("llvm-readobj"), "--file-headers", file)
    expected = API - {"net_use_threads"} if target.startswith("cortex") else API
    assert symbols(archive, "--defined-only", "--extern-only") == expected
    assert symbols(archive, "--undefined-only") == set()


@pytest.mark.parametrize("target", [each for each in RUNNABLE if each.startswith(("linux", "android"))])
def test_a_shared_object_has_a_soname_and_needs_nothing(built, target):
    with (built(target) / "libnet.so").open("rb") as file:
        elf = ELFFile(file)
        tags = {each.entry.d_tag: each for each in elf.get_section_by_name(".dynamic").iter_tags()}
        assert tags["DT_SONAME"].soname == "libnet.so"
        assert not tags.keys() & {"DT_NEEDED", "DT_TEXTREL"}
        assert {each.name for each in elf.get_section_by_name(".dynsym").iter_symbols()} == {"", *API}
        for segment in elf.iter_segments("PT_LOAD") if target.startswith("android") else ():
            assert segment["p_align"] == 16384
            assert (segment["p_vaddr"] - segment["p_offset"]) % 16384 == 0


@pytest.mark.parametrize("target", ANDROID)
def test_a_crash_report_can_name_an_android_library_and_walk_through_it(built, target):
    archive, library = built(target) / "libnet.a", built(target) / "libnet.so"
    functions = re.findall(r" [Tt] [^$]", output_of(require("llvm-nm"), archive))
    tables = output_of(require("llvm-readobj"), "--unwind", archive)
    assert len(re.findall(r"FunctionAddress|\] FDE ", tables)) > 0.9 * len(functions)  # Some have two names.
    assert "CantUnwind" not in tables
    listed = output_of(require("llvm-readelf"), "--notes", "--program-headers", library)
    assert re.search(r"Build ID: [0-9a-f]{40}\n", listed)
    assert ("EXIDX" if target == "android-armv7" else "GNU_EH_FRAME") in listed

    code = accounts_of(built(target))["code"]
    by_symbol = {symbol: count for (owner, symbol), count in code.charges.items() if owner == HEADERS}
    assert code.total == library.stat().st_size
    assert by_symbol[".ARM.exidx" if target == "android-armv7" else ".eh_frame"] > 100
    assert code.by("kernels")["(padding)"] < 0.02 * code.total


def test_size_reads_an_android_library_that_has_no_build_id(built, tmp_path):
    folder = shutil.copytree(built("android-arm64"), tmp_path / "earlier")
    link_shared(
        folder, extract(folder / "libnet.a", "net", folder).name, "libnet.so", systems.ANDROID, "--build-id=none"
    )
    assert accounts_of(folder)["code"].total == (folder / "libnet.so").stat().st_size


@pytest.mark.parametrize("target", ["android-arm64", "macos-arm64"])
def test_compiling_again_elsewhere_gives_the_same_files(built, target, tmp_path):
    shutil.copy(built(target) / "net.c", tmp_path)
    compile_library(tmp_path, "net", described_target(read_manifest(built(target))["target"]), sorted(API))
    assert contents(tmp_path).items() <= contents(built(target)).items()


@pytest.mark.parametrize(("target", "platform"), APPLE.items())
def test_a_dylib_is_for_its_platform_and_names_only_libsystem(built, target, platform):
    for library in (built(target) / "libnet.a", built(target) / "libnet.dylib"):
        commands = output_of(require("llvm-objdump"), "--macho", "--private-headers", library)
        assert f"platform {platform}\n" in commands
    assert re.findall(r"name (\S+\.dylib) \(", commands) == ["@rpath/libnet.dylib", "/usr/lib/libSystem.B.dylib"]
    # A Mac with an Arm processor runs no unsigned code. An iOS app signs all that it holds.
    assert ("LC_CODE_SIGNATURE" in commands) == (target in ("macos-arm64", "ios-simulator-arm64"))
    assert {each for each in symbols(library, "--defined-only", "--extern-only") if each[0] != "_"} == API
    assert symbols(library, "--undefined-only") <= {"dyld_stub_binder"}


@pytest.mark.parametrize("target", ["ios-arm64", "ios-simulator-x86_64"])
def test_an_ios_library_may_leave_a_function_to_the_app(target, tmp_path):
    (tmp_path / "net.c").write_text("int own(void);\nint net_forward(void) { return own() + 1; }")
    compile_library(tmp_path, "net", TARGETS[target], ["net_forward"], may_import=True)
    assert symbols(tmp_path / "libnet.dylib", "--undefined-only") == {"own", "dyld_stub_binder"}


@pytest.mark.parametrize("target", ["macos-x86_64", "ios-arm64"])
def test_an_apple_example_asks_only_an_arm_processor(built, target):
    assert ("sysctlbyname" in (built(target) / "example.c").read_text()) == target.endswith("arm64")
    zig(
        "clang",
        *target_flags(TARGETS[target]),
        "-nostdinc",
        "-Werror",
        "-fsyntax-only",
        "example.c",
        folder=built(target),
    )


def test_each_function_of_a_dll_that_has_a_frame_has_an_unwind_table(built):
    archive = built("windows-x86_64") / "libnet.a"
    code = re.findall(r"<(\w+)>:\n(.*?)\n\n", output_of(require("llvm-objdump"), "-d", archive) + "\n", re.DOTALL)
    framed = {name for name, body in code if re.search(r"pushq|callq|, %rsp", body)}
    described = re.findall(r"StartAddress: (\w+)", output_of(require("llvm-readobj"), "--unwind", archive))
    assert {"___chkstk_ms", "net_forward"} <= framed <= set(described)
    assert output_of("llvm-readobj", "--unwind", archive.with_name("net.dll")).count("StartAddress") == len(described)


def test_a_dll_exports_the_api_and_imports_nothing(built):
    folder = built("windows-x86_64")
    listed = output_of(require("llvm-readobj"), "--coff-exports", "--coff-imports", folder / "net.dll")
    assert set(re.findall(r"Name: (\S+)", listed)) == API
    assert symbols(folder / "net.lib") >= API


@pytest.mark.parametrize("target", ["linux-x86_64", "macos-arm64", "windows-x86_64", "wasm32", "cortex-m4"])
def test_size_and_why_see_the_kernels_of_any_target(cli, built, target):
    folder = built(target)
    code = json.loads(cli("size", folder, "--json").out)["code"]
    assert code["bytes"] == read_manifest(folder)["code_bytes"]
    assert all(charge["bytes"] > 0 for charge in code["charges"])
    assert min(code["kernels"]["rl_f32_attention"], code["kernels"]["rl_f32_convolution"]) > 1000
    assert code["modules"]["mix"] > 1000
    assert "aten::conv1d" in cli("why", "rl_gemm_blocks", folder).out


@pytest.mark.parametrize("target", ["native", "wasm32", "cortex-m4"])
def test_embedded_weights_do_not_count_as_code(built, target):
    embedded, apart = (accounts_of(built(target, embed_weights=each)) for each in (True, False))
    assert embedded["code"].total == read_manifest(built(target, embed_weights=True))["code_bytes"]
    assert abs(embedded["code"].total - apart["code"].total) < 200
    assert embedded["weights"].description() == apart["weights"].description()


def test_a_build_for_another_target_leaves_none_of_the_earlier_files(tmp_path):
    rushlight.build(torch.neg, torch.ones(2), tmp_path, target="wasm32")
    rushlight.build(torch.neg, torch.ones(2), tmp_path, embed_weights=True)
    assert set(contents(tmp_path)) == set(read_manifest(tmp_path)["files"]) == FILES - {"model.weights"}


def test_a_projects_own_cmake_file_is_left_alone(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    for _ in range(2):
        rushlight.build(torch.neg, torch.ones(2), tmp_path)
    assert (tmp_path / "CMakeLists.txt").read_text() == "mine"
    assert set(contents(tmp_path)) == FILES


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_source_with_several_levels_and_its_weights_compiles_cleanly(built, compiler, tmp_path):
    folder = shutil.copytree(built("linux-x86_64", embed_weights=True), tmp_path / "copy")
    output_of(require(compiler), "-Wall", "-Wextra", "-Werror", "example.c", "net.c", "-o", "example", folder=folder)
    assert output_of("./example", folder=folder).startswith("out_")
