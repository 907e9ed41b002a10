"""Each example in a built folder works by the commands in its own comment."""

import platform
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import torch
from checks import require
from product.support import Apply, output_of
from targets.browser import example_page, typescript_errors
from targets.support import OTHER_CORES, assert_starts_as_the_model, runnable
from torch.export import Dim

import rushlight

ANDROID_HERE = "android-x86_64" if platform.machine() == "x86_64" else "android-arm64"
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(app C)
{find}
add_executable(app main.c)
target_link_libraries(app net::{library})
configure_file("${{net_WEIGHTS}}" net.weights COPYONLY)
"""


def follow_the_comment(source):
    """Runs the indented commands at the top of a file, and returns what the last printed."""
    text = source.read_text().replace("\\\n", "")
    commands = [shlex.split(each) for each in re.findall(r"^(?: {7}|// {5})(\S.*)", text[:1000], re.MULTILINE)]
    assert commands
    for program, *arguments in commands:
        printed = output_of(
            sys.executable if program == "python" else require(program), *arguments, folder=source.parent
        )
    return printed


@pytest.fixture
def copy(built, tmp_path):
    return lambda *options, **named: shutil.copytree(built(*options, **named), tmp_path / "a model")


@pytest.mark.parametrize(
    ("find", "library"),
    [
        ('find_package(net CONFIG REQUIRED PATHS "a model")', "net"),
        ('add_subdirectory("a model")', "net"),
        ('add_subdirectory("a model")\nfind_package(net CONFIG REQUIRED PATHS "a model")', "shared"),
    ],
)
def test_a_folder_drops_into_cmake(copy, tmp_path, find, library):
    shutil.copy(copy("native") / "example.c", tmp_path / "main.c")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(find=find, library=library))
    output_of(require("cmake"), "-S", ".", "-B", "build", folder=tmp_path)
    output_of("cmake", "--build", "build", folder=tmp_path)
    assert_starts_as_the_model(output_of("./app", folder=tmp_path / "build"))


def test_cmake_refuses_two_folders_with_one_name(copy, tmp_path):
    shutil.copytree(copy("native"), tmp_path / "other")
    find = 'add_subdirectory("a model")\nadd_subdirectory(other)'
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(find=find, library="net"))
    result = subprocess.run([require("cmake"), "-S", ".", "-B", "build"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and "--name" in result.stderr


@pytest.mark.parametrize(
    ("core", "embed_weights"), [("cortex-m4", True), *((each, False) for each in ["cortex-m4", *OTHER_CORES])]
)
@pytest.mark.long(keep=2)
def test_the_firmware_runs_on_the_board(copy, core, embed_weights):
    folder = copy(runnable(core), embed_weights=embed_weights)
    assert_starts_as_the_model(follow_the_comment(folder / "example.c"))


def test_java_calls_the_android_library(copy):
    folder = copy(ANDROID_HERE)
    follow_the_comment(folder / "example-jni.c")
    assert_starts_as_the_model(follow_the_comment(folder / "Example.java"))


def test_a_jni_buffer_needs_room_only_for_its_size_in_this_call(tmp_path):
    """A dimension is named as a parameter of JNI is, and the output's size is a quotient."""
    model, shapes = Apply(lambda x: x[::3] + 1), [{0: Dim("env", min=4, max=1000)}]
    rushlight.build(model, torch.ones(10), dynamic_shapes=shapes, out=tmp_path, target=ANDROID_HERE)
    follow_the_comment(tmp_path / "example-jni.c")
    calls = [(10, 40, 16), (10, 39, 16), (10, 40, 15), (999, 3996, 1332), (1000, 4000, 1332), (2**62 + 4, 16, 8)]
    prints = "".join("System.out.print(run(context, {}L, allocate({}), allocate({})));".format(*each) for each in calls)
    example = tmp_path / "Example.java"
    example.write_text(example.read_text().replace("check(run(", f"{prints} check(run("))
    assert follow_the_comment(example).startswith("011015")  # OK is 0, BAD_ARGUMENT 1 and BAD_SIZE 5.


@pytest.mark.parametrize("target", ["android-armv7", "android-arm64"])
def test_the_jni_library_for_a_phone_imports_nothing(copy, target):
    follow_the_comment((folder := copy(target)) / "example-jni.c")
    assert output_of(require("llvm-nm"), "--dynamic", "--undefined-only", folder / "libnet_jni.so") == ""


@pytest.mark.apps
def test_the_page_runs_in_a_browser(copy):
    with example_page(copy("wasm32")) as page:
        assert_starts_as_the_model(" " + page.locator(".outputs pre").first.inner_text())


@pytest.mark.apps
def test_typescript_accepts_right_calls_and_refuses_wrong_ones(copy):
    program = """
        import { load } from "./net.mjs";
        const model = await load({ weights: fetch("net.weights") });
        const [y, places] = model.forward({ data: new Float32Array(24), shape: [2, 12] }, { data: [1, 2], shape: [2] });
        const first: number = y.data[0], place: bigint = places.data[0];
        // @ts-expect-error
        model.forward(new Float32Array(24));
        // @ts-expect-error
        model.forward(new Float32Array(24), new Float32Array(2));
    """
    assert typescript_errors(copy("wasm32"), program) == ""
