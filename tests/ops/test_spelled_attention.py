"""Attention that is spelled out gives the same numbers, and stores its weights only if something reads them."""

import math

import pytest
import torch
from checks import check_on
from torch import nn
from torch.export import Dim

from rushlight.loader.folder import read_manifest

LONGEST = 1024


def scores(x):
    return x @ x.flip(-1).transpose(-1, -2)


def attend(scores, x):
    return nn.functional.dropout(scores.softmax(-1), 0.1, training=False) @ x


def with_layer(x, hidden, layer=nn.MultiheadAttention(8, 2, batch_first=True).eval()):  # noqa: B008
    return layer(x, x, x, key_padding_mask=hidden)[0]


FORMS = {
    "layer": with_layer,
    "plain": lambda x, hidden: attend(scores(x) / math.sqrt(8), x),
    "infinite fill": lambda x, hidden: attend(scores(x).masked_fill(hidden[:, None], -math.inf) * 0.3, x),
    "finite fill": lambda x, hidden: attend((scores(x) * 0.3).masked_fill(hidden[:, None], -1e9), x),
    "lowest bias": lambda x, hidden: attend(scores(x) + hidden[:, None] * torch.finfo().min, x),
    "scaled bias": lambda x, hidden: attend((scores(x) + x[:, None, :, 0]) * 0.2 + hidden[:, None] * -3.0, x),
}


def calls():
    """The last has a sequence with nothing to attend to."""
    lengths = [(9, [9, 4]), (1, [1, 1]), (150, [150, 1]), (7, [0, 5])]
    return [(torch.randn(2, size, 8), torch.arange(size) >= torch.tensor(each)[:, None]) for size, each in lengths]


@pytest.mark.parametrize("name", FORMS)
def test_the_workspace_grows_with_the_length_alone(name, tmp_path):
    length = {1: Dim("length", max=LONGEST)}
    check_on(FORMS[name], calls(), dynamic_shapes=[length, length], out=tmp_path)
    assert read_manifest(tmp_path)["memory_bytes"] < LONGEST**2


def test_forms_that_the_kernel_would_get_wrong_are_left():
    def model(x, hidden):
        weights = scores(x).softmax(-1)
        mild, over_queries = scores(x).masked_fill(hidden[:, None], -2.0), scores(x).softmax(1)
        return weights @ x, weights, attend(mild, x), over_queries @ x, attend(scores(x) * -1, x)

    check_on(model, calls()[3:])


@pytest.mark.parametrize("length", [2, 40])
def test_a_fill_replaces_scores_that_are_not_finite(length):
    def model(x, hidden):
        cosines = x @ (x / x.norm(dim=-1, keepdim=True)).transpose(-1, -2)
        closeness = scores(x) + 1 / (~hidden[:, None]).float()
        fills = (cosines, -1e9), (closeness, -math.inf)
        return [attend(each.masked_fill(hidden[:, None], fill), x) for each, fill in fills]

    x, hidden = torch.randn(1, length, 8), torch.arange(length)[None] % 2 == 1
    check_on(model, [(x, hidden & False), (x * ~hidden[..., None], hidden)])
