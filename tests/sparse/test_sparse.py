"""Pruned weights are noticed, however they are held, and give eager PyTorch's answers."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, check_on
from product.support import refusal
from quantized.models import built, kernels_of
from torch import nn
from torch.export import Dim
from torch.nn.utils import prune

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def pruned(columns=120, depth=200, zeros=0.9):
    return torch.randn(columns, depth) * (torch.rand(columns, depth) >= zeros)


class Holding(nn.Module):
    def __init__(self, weight, function):
        super().__init__()
        self.weight, self.function = weight, function

    def forward(self, x):
        return self.function(self.weight, x)


def with_global(weight):
    return lambda x: torch.sparse.mm(weight, x.T)


MODELS = {
    "mask": lambda: prune.l1_unstructured(nn.Linear(200, 120), "weight", 0.9),
    "zeros": lambda: Holding(nn.Parameter(pruned()), lambda w, x: F.gelu(F.linear(x, w))),
    "coo": lambda: Holding(nn.Parameter(pruned().to_sparse()), lambda w, x: torch.sparse.mm(w.coalesce(), x.T).T),
    "csr": lambda: Holding(nn.Parameter(pruned().to_sparse_csr()), lambda w, x: F.linear(x, w)),
    "csr on the left": lambda: Holding(pruned().to_sparse_csr(), lambda w, x: torch.addmm(x[:, 0], w, x.T)),
    "sparse addmm": lambda: Holding(pruned().to_sparse(), lambda w, x: torch.sparse.addmm(w @ x.T, w, x.T, beta=2)),
    "global": lambda: with_global(pruned().to_sparse()),
}


@pytest.mark.parametrize(("name", "rows"), [*((name, 20) for name in MODELS), ("mask", 1)])
def test_zeros_are_noticed_without_a_flag(name, rows, tmp_path):
    model, x = MODELS[name](), torch.randn(rows, 200)
    library, manifest = built(tmp_path, model, torch.randn_like(x))
    assert_close(library(x), model(x))
    assert ("sparse_rows" if rows == 1 else "sparse_panels") in kernels_of(manifest)
    assert manifest["weights_bytes"] < 120 * 200


def test_the_model_keeps_its_sparse_parameter():
    model = MODELS["csr"]()
    before = model.weight
    rushlight.build(model, torch.randn(2, 200))
    assert model.weight is before
    assert before.layout == torch.sparse_csr


def test_an_exported_graph_may_hold_coo_and_is_refused_for_csr():
    x = torch.randn(3, 200)
    coo, csr = (
        Holding(nn.Parameter(w), lambda w, x: torch.sparse.mm(w, x.T))
        for w in (pruned().to_sparse(), pruned().to_sparse_csr())
    )
    assert_close(rushlight.build(torch.export.export(coo, (x,)))(x), coo(x))
    assert "pass the module itself" in refusal(torch.export.export(csr, (x,)))


def test_the_command_says_which_layers_are_sparse(cli, tmp_path):
    layers = [
        nn.Conv2d(64, 64, 1),
        nn.BatchNorm2d(64),
        nn.Conv2d(64, 64, 1),
        nn.Conv2d(64, 64, 3),
        nn.Conv2d(64, 64, 1, 2),
    ]
    for place, zeros in {0: 0.9, 2: 0.5, 3: 0.9, 4: 0.9}.items():
        prune.remove(prune.random_unstructured(layers[place], "weight", zeros), "weight")
    exported = torch.export.export(nn.Sequential(*layers).eval(), (torch.randn(1, 64, 9, 9),))
    torch.export.save(exported, tmp_path / "model.pt2")
    assert cli("build", tmp_path / "model.pt2", "-o", tmp_path / "out").out.partition("sparse ")[2].split() == [
        "0",
        "4",
    ]


def test_any_number_of_rows_and_values_that_are_not_finite():
    calls = [(torch.randn(rows, 200),) for rows in (5, 1, 2, 3, 40, 1, 17)]
    for (x,), value in zip(calls[-2:], (math.inf, math.nan), strict=True):
        x[-1, 7] = value
    check_on(MODELS["mask"](), calls, dynamic_shapes=[{0: Dim("rows", max=40)}])


def test_weights_that_are_all_zeros_leave_the_bias():
    layer = nn.Linear(64, 64)
    nn.init.zeros_(layer.weight)
    check_on(layer, [(torch.randn(3, 64),)])


def test_quantizing_leaves_a_layer_that_is_smaller_sparse(tmp_path):
    model = nn.Sequential(MODELS["mask"](), nn.Linear(120, 8))
    _, manifest = built(tmp_path, model, torch.randn(1, 200), quantize="int8")
    assert kernels_of(manifest) == ["sparse_rows", "int8_encode_rows", "int8_dynamic_product"]
