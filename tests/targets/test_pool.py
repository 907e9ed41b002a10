"""The pool of threads as a shared library, for each system that Python runs on."""

import re

import pytest
from checks import require
from product.support import output_of

from rushlight.toolchain import pool
from rushlight.toolchain.targets import TARGETS

EXPORTS = {"rushlight_pool_create", "rushlight_pool_for", "rushlight_pool_destroy"}
FROM_LIBC = r"calloc|free|sched_yield|pthread_\w+"


def written(target, folder):
    (path := folder / "pool").write_bytes(pool.compiled_pool(TARGETS[target]))
    return path


@pytest.mark.parametrize("target", ["linux-x86_64", "linux-aarch64", "linux-armv7", "linux-riscv64"])
def test_on_linux_it_needs_only_the_c_library(target, tmp_path):
    listed = output_of(require("llvm-nm"), "--dynamic", written(target, tmp_path))
    assert set(re.findall(r" T (\w+)", listed)) == EXPORTS
    assert [each for each in re.findall(r" U (\w+)", listed) if not re.fullmatch(FROM_LIBC, each)] == []


@pytest.mark.parametrize("target", ["macos-arm64", "macos-x86_64"])
def test_on_macos_it_needs_only_libsystem(target, tmp_path):
    listed = output_of(require("llvm-nm"), "-m", written(target, tmp_path))
    assert set(re.findall(r"__text\) external _(\w+)", listed)) == EXPORTS
    assert set(re.findall(r"\(undefined\) external \w+ (.*)", listed)) == {"(from libSystem)"}


def test_on_windows_it_needs_only_kernel32(tmp_path):
    listed = output_of(require("llvm-readobj"), "--coff-exports", "--coff-imports", written("windows-x86_64", tmp_path))
    assert set(re.findall(r"Name: (\S+)", listed)) == {"kernel32.dll", *EXPORTS}


@pytest.mark.parametrize("target", ["linux-aarch64", "macos-arm64", "windows-x86_64"])
def test_it_is_the_same_every_time(target):
    first = pool.compiled_pool(TARGETS[target])
    pool._compiled.cache_clear()
    assert pool.compiled_pool(TARGETS[target]) == first
