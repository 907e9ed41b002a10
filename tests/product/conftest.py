import shutil

import pytest
import torch
from product.support import Built
from torch import nn

import rushlight


class Scorer(nn.Module):
    """Two inputs and two outputs, with weights and an index that can be out of range."""

    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(5, 4), nn.Linear(4, 3)

    def forward(self, features, ids):
        return self.head(features + self.table(ids)), ids * 2


def build_scorer(folder, seed, name="model"):
    torch.manual_seed(seed)
    model, inputs = Scorer(), (torch.randn(2, 4), torch.tensor([4, 1]))
    rushlight.build(model, inputs, folder, name)
    return Built(folder, model, inputs)


@pytest.fixture(scope="session")
def scorer(tmp_path_factory):
    """Shared between tests, so leave it as it is."""
    return build_scorer(tmp_path_factory.mktemp("scorer"), seed=1)


@pytest.fixture(scope="session")
def retrained(tmp_path_factory):
    """The same name and code as `scorer`, and other weights."""
    return build_scorer(tmp_path_factory.mktemp("retrained"), seed=2)


@pytest.fixture
def folder(scorer, tmp_path):
    """A copy of `scorer`'s folder that a test may change."""
    return shutil.copytree(scorer.folder, tmp_path / "built")
