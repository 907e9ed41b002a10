"""Mixtures of experts, as transformers exports them."""

import pytest
import torch
from checks import check_on
from torch.export import Dim

import rushlight

transformers = pytest.importorskip("transformers")
pytest.importorskip("transformers.integrations.moe")


def test_groups_of_any_size():
    weights = torch.randn(3, 5, 19)

    def model(x, ends):
        return [torch.ops.transformers.grouped_mm_fallback(x, each, ends) for each in (weights, weights * x[0, 0])]

    calls = [(torch.randn(rows, 5), torch.tensor(ends)) for rows, ends in [(7, [2, 3, 7]), (40, [0, 33, 33])]]
    library = check_on(
        model, [(calls[0][0], torch.tensor([0, 1, 2])), *calls], dynamic_shapes=[{0: Dim("n", min=2, max=40)}, None]
    )
    for ends in ([2, 1, 7], [2, 3, 8], [-1, 3, 7]):
        with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
            library(torch.randn(7, 5), torch.tensor(ends))


def test_a_routed_layer():
    config = transformers.MixtralConfig(hidden_size=16, intermediate_size=24, num_local_experts=5)
    config._experts_implementation = "grouped_mm"
    layer = transformers.models.mixtral.modeling_mixtral.MixtralSparseMoeBlock(config).eval()
    for weight in layer.parameters():
        torch.nn.init.normal_(weight)
    check_on(layer, [(torch.randn(2, 3, 16),) for _ in range(3)])
