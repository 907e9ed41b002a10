"""A user's own C, on other targets."""

import pytest
import torch
from checks import assert_close, require
from product.support import output_of, refusal
from targets.support import NARROW, runnable

import rushlight
from rushlight.errors import Note

X = torch.arange(6.0)
SOURCE = """
#include <stdlib.h>
#include <string.h>

int own(const float *x, size_t x_rank, const size_t *x_shape, float *y, size_t y_rank, const size_t *y_shape) {
    memcpy(y, x, x_shape[0] * sizeof *x);
    for (size_t i = 0; i < y_shape[0]; i++) y[i] = (float)(y[i] * -1.0 / (double)x_rank);
    return %s;
}
"""


def bound(tmp_path, status="0"):
    """With no status, the application must supply the function."""
    source = tmp_path / "own.c"
    source.write_text(SOURCE % status)
    return rushlight.bind(rushlight.trace(torch.neg, X), torch.ops.aten.neg.default, "own", source if status else None)


@pytest.mark.parametrize("target", [*NARROW, "linux-x86_64", "linux-riscv64"])
def test_source_is_compiled_in_and_checked(target, tmp_path):
    assert_close(rushlight.build(bound(tmp_path), target=runnable(target))(X + 1), -X - 1)


@pytest.mark.parametrize("target", ["macos-arm64", "windows-x86_64-avx2"])
def test_source_builds_where_nothing_runs(target, tmp_path):
    with pytest.warns(Note, match="no emulator"):
        rushlight.build(bound(tmp_path), out=tmp_path / "out", target=target)


@pytest.mark.parametrize("target", [*NARROW, "linux-riscv64"])
@pytest.mark.parametrize(("status", "imported"), [(None, "own"), ("rand() < 0", "rand")])
def test_what_imports_goes_unchecked_under_an_emulator(target, status, imported, tmp_path):
    with pytest.warns(Note, match=f"not run, as it imports {imported}"):
        rushlight.build(bound(tmp_path, status), out=tmp_path / "out", target=runnable(target))


def test_a_dll_cannot_import(tmp_path):
    assert "give bind source" in refusal(bound(tmp_path, None), None, tmp_path / "out", target="windows-x86_64-avx2")


def test_javascript_supplies_a_function(tmp_path):
    with pytest.warns(Note):
        rushlight.build(bound(tmp_path, None), out=tmp_path, target="wasm32")
    script = """
        const own = (memory, x, rank, shape, y) => {
          new Float32Array(memory.buffer, y, 6).set(new Float32Array(memory.buffer, x, 6).map((each) => -each));
          return 0;
        };
        const model = await (await import("./model.mjs")).load({ imports: { own } });
        console.log(model.forward([1, 2, 3, 4, 5, 6])[0].data.join());
    """
    assert output_of(require("node"), "--input-type=module", "--eval", script, folder=tmp_path) == "-1,-2,-3,-4,-5,-6\n"
