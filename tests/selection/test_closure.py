"""The closure holds all that a model can lower to, and little else."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from checks import PINNED_TORCH
from torch import nn
from torch.export import Dim
from torch.nn import functional

import rushlight
from conformance.closure import Observation, observe
from rushlight.kernels.registry import BACKENDS, KERNELS
from rushlight.kernels.strips import STRIPS
from rushlight.plan.scalars import MATH, SPECIAL
from rushlight.runtime.selection import every_operator, needs_of, roots_of, selection_of, symbol_of
from rushlight.runtime.selection.names import name_of
from tools import composite_table

FLOAT, DOUBLE = torch.float32, torch.float64


def symbols(names, *dtypes):
    needs = needs_of({f"aten::{name}": dtypes or None for name in names.split()})
    return {kernel.name for kernel in needs.kernels} | set(map(symbol_of, needs.functions))


def test_a_slice_of_opinfo_stays_within_its_closure():
    command = [sys.executable, "-m", "conformance.closure", "--slice", "6", "--samples", "3"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(map(int, re.findall(r"(\d+) samples lowered", done.stdout))) >= 40


def test_the_check_notices_a_short_closure():
    (seen,) = observe(rushlight.trace(nn.Sequential(nn.Linear(4, 4), nn.GELU()), torch.ones(2, 4)))
    assert not seen.beyond_closure()
    assert Observation({"aten::linear": {FLOAT}}, seen.symbols, seen.operators).beyond_closure() == {"rl_gelu"}


class Decoder(nn.Module):
    """State that is written through a view, a recurrent layer, attention and a branch."""

    def __init__(self):
        super().__init__()
        self.rnn, self.attention = nn.LSTM(8, 8), nn.MultiheadAttention(8, 2)
        self.register_buffer("cache", torch.zeros(4, 8))

    def forward(self, x):
        x = self.rnn(x)[0]
        self.cache[1:2].erf_().add_(x[:1])
        x = self.attention(x, self.cache, self.cache, need_weights=False)[0]
        return torch.cond(x.sum() > 0, torch.cos, lambda x: x.log_softmax(-1), (x,))


def convolution(*arguments, kind=nn.Conv2d, **options):
    return kind(*arguments, **options), torch.ones(1, arguments[0], 16, 16), None


@pytest.mark.parametrize(
    ("model", "example", "dynamic", "expected"),
    [
        (*convolution(32, 32, 3), "rl_f32_winograd_2x4"),
        (*convolution(64, 64, 3, groups=64, padding="same"), "rl_f32_depthwise_3x3"),
        (*convolution(4, 4, 7, groups=4), "rl_f32_planar_sliding"),
        (*convolution(4, 4, 3, 2, kind=nn.ConvTranspose2d), "rl_f32_planar_overlap_add"),
        (*convolution(4, 64, 3, 3, dilation=2, kind=nn.ConvTranspose2d), "rl_f32_overlap_add"),
        (Decoder(), torch.ones(5, 8), ({0: Dim("n", max=9)},), "rl_f32_row_attention rl_tanh rl_erf rl_cos"),
        (lambda x: torch.fft.irfft(x).lgamma(), torch.ones(5), ({0: Dim("n", min=3, max=9)},), "rl_f32_chirp"),
        (lambda x: x.double().softmax(0), torch.arange(3), None, "rl_f64_exp"),
    ],
    ids=[
        "winograd",
        "depthwise",
        "depthwise planes",
        "transposed planes",
        "transposed",
        "decoder",
        "transform",
        "cast",
    ],
)
def test_what_opinfo_does_not_reach(model, example, dynamic, expected):
    model = model.eval() if isinstance(model, nn.Module) else model
    (seen,) = observe(rushlight.trace(model, example, dynamic))
    assert set(expected.split()) <= seen.symbols
    assert not {each for each in seen.beyond_closure() if each.startswith("rl_")}


def test_every_kernel_and_function_has_an_operator():
    needs = needs_of(dict.fromkeys(every_operator()), BACKENDS)
    assert {*KERNELS.values()} - needs.kernels == {STRIPS}
    assert {name for name, dtype in needs.functions if dtype == DOUBLE} == MATH | SPECIAL


def test_a_convolutional_network_brings_nothing_foreign():
    found = symbols("conv2d batch_norm hardtanh relu6 add adaptive_avg_pool2d flatten dropout linear pad", FLOAT)
    wanted = "convolution|depthwise|winograd|overlap_add|matmul|pack|average_pool|floor|fmod|round|trunc"
    wanted += "|grouped|planar|transpose|interleave|row_dots|gather|scatter_add"
    assert not {name for name in found if not re.search(wanted, name) or "f64" in name}


def test_dtypes_select():
    assert symbols("lstm", FLOAT) >= {"rl_f32_matmul", "rl_sigmoid", "rl_tanh"}
    assert symbols("sin", FLOAT) == {"rl_sin"}
    assert symbols("sin", DOUBLE) == {"rl_f64_sin"}
    assert symbols("lgamma hypot", FLOAT) == {"rl_f64_lgamma"}
    assert "rl_sinh" in symbols("sin")  # The complex sine needs it.
    for dtype in (DOUBLE, torch.int32):
        found = symbols("conv2d linear softmax max_pool2d", dtype)
        assert {name for name in found if "f32" in name} <= {"rl_f32_gather", "rl_f32_scatter_add"}  # for subscripts
    assert not [name for name in symbols("rms_norm upsample_bilinear2d fft_rfft stft", FLOAT) if "f64" in name]


def test_the_graph_leads_from_a_root_to_each_need():
    graph = needs_of({"aten::log_softmax.int": [FLOAT]}).graph
    assert "aten::_log_softmax" in graph["aten::log_softmax"]
    assert graph["aten::_log_softmax"] >= {"rl_f32_softmax"}


def test_operands_may_promote_to_a_dtype_that_neither_has():
    inputs = torch.ones(2, dtype=torch.complex64), torch.ones(2, dtype=DOUBLE)
    (observation,) = observe(rushlight.trace(functional.l1_loss, inputs))
    assert "rl_f64_hypot" in observation.symbols
    assert observation.beyond_closure() == set()


def test_one_models_needs_cover_another_of_its_float_type():
    def roots(function, dtype):
        return roots_of(rushlight.trace(function, torch.ones(2, 2, dtype=dtype)))

    needs = needs_of(selection_of(roots(lambda x: (x.relu(), x.long().cumsum(0), x.long() @ x.long()), FLOAT)))

    def missing(function, dtype):
        held = needs.operators
        called = ((root, name_of(root.operator)) for root in roots(function, dtype))
        return [root.operator for root, name in called if name not in held or not root.dtypes <= held[name]]

    assert missing(lambda x: functional.relu(x.cumsum(0), inplace=True), FLOAT) == []
    assert missing(torch.relu, torch.uint8) == []
    assert missing(torch.relu, DOUBLE) == ["aten::relu"]
    assert missing(lambda x: (x @ x).softmax(0), FLOAT) == ["aten::matmul", "aten::softmax.int"]


def test_the_table_of_composites_is_of_the_pinned_pytorch():
    assert f"torch {PINNED_TORCH}.\n" in composite_table.TABLE.read_text()


@pytest.mark.skipif("SOUNDNESS" not in os.environ or platform.machine() != "x86_64", reason="run `make soundness`")
def test_the_table_of_composites_is_current():
    assert composite_table.TABLE.read_text() == composite_table.current_table(), "run tools/composite_table.py"
