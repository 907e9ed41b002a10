"""Weights that are aligned to 4 bytes and no more, as an asset is in an Android app.

The kernels' own tests misalign each operand whose elements have 8 bytes, and the tokenizer's fuzzer its tables.
"""

import re
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, require
from product.support import output_of
from targets.support import runnable
from torch import nn

import rushlight
from rushlight import c_source
from rushlight.loader.folder import read_manifest
from rushlight.loader.guests import start_guest
from rushlight.toolchain.targets import TARGETS

BAD_WEIGHTS = 2
SCALE = """
int scale(const float *x, size_t x_rank, const size_t *x_shape, const double *by, size_t by_rank,
          const size_t *by_shape, float *y, size_t y_rank, const size_t *y_shape) {
    for (size_t i = 0; i < y_shape[0]; i++) y[i] = (float)(x[i] * by[i]);
    return 0;
}
"""


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("by", torch.randn(6).double())

    def forward(self, x):
        return (x * self.by).float()


class WideWeights(nn.Module):
    """A loop, a lookup, a resizing, a solver and a bound function read weights of int64 or float64."""

    def __init__(self):
        super().__init__()
        self.scale, self.places = Scale(), torch.tensor([5, 0, 3, 3])
        self.large, self.lower = torch.arange(6) * 2**40 + 7, torch.rand(6, 6).double().tril() + torch.eye(6)

    def forward(self, x):
        parts = [
            ((x * 100).long() + self.large) % 1001 / 1001,
            x.index_select(0, self.places),
            F.interpolate(x.view(1, 1, 2, 3), (3, 7), mode="bilinear").flatten(),
            torch.linalg.solve_triangular(self.lower, x.double()[:, None], upper=False)[:, 0].float(),
        ]
        return torch.cat([self.scale(x), *parts])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    torch.manual_seed(0)
    folder, model = tmp_path_factory.mktemp("wide"), WideWeights().eval()
    (source := tmp_path_factory.mktemp("source") / "scale.c").write_text(SCALE)
    program = rushlight.bind(rushlight.trace(model, torch.randn(6)), Scale, "scale", source)
    rushlight.build(program, out=folder, target=runnable("android-armv7"))
    return folder, model


def test_a_phone_with_32_bits_takes_them(wide):
    (folder, model), x = wide, torch.randn(6)
    guest = start_guest(folder, "model", {"model_init": 5, "model_forward": 3}, TARGETS["android-armv7"])
    weights, memory_bytes = np.fromfile(folder / "model.weights", np.uint8), read_manifest(folder)["memory_bytes"]
    context, memory, room = guest.reserve(256), guest.reserve(memory_bytes), guest.reserve(weights.size + 4)
    for offset, status in [(2, BAD_WEIGHTS), (4, 0)]:
        guest.write(room + offset, weights)
        assert guest.call("model_init", context, room + offset, weights.size, memory, memory_bytes) == status
    output = guest.place(y := np.zeros(len(model(x)), np.float32))
    assert guest.call("model_forward", context, guest.place(x.numpy()), output) == 0
    guest.read(output, y)
    assert_close(y, model(x))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_access_counts_on_more(wide, compiler, tmp_path):
    folder = shutil.copytree(wide[0], tmp_path / "copy")
    example, aligned = (folder / "example.c").read_text(), "allocate(model_WEIGHTS_BYTES)"
    assert aligned in example
    example = example.replace(aligned, "(char *)allocate(4 + model_WEIGHTS_BYTES) + 4").replace("free(weights);", "")
    (folder / "example.c").write_text(example)
    flags = ["-fsanitize=alignment", "-fno-sanitize-recover=all", "example.c", "model.c"]
    output_of(require(compiler), *flags, "-o", "example", folder=folder)
    printed = torch.tensor(list(map(float, output_of("./example", folder=folder).split()[1:9])))
    assert_close(printed, wide[1]((torch.arange(6) + 1) / 8)[:8])


def test_no_kernel_takes_an_operand_through_a_type_that_needs_more():
    headers = {path.name: path.read_text() for path in c_source.ROOT.glob("kernels/**/*.h")}
    structs = {name: "".join(re.findall(r"typedef struct \{[^{}]*\}", text)) for name, text in headers.items()}
    assert "const rl_loose_int64 *" in structs["indexing.h"]
    assert [name for name, text in structs.items() if re.search(r"const (u?int64_t|double|rl_size) \*", text)] == []
