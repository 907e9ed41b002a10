"""PyTorch's transformer layers give what eager inference gives, with every kind of mask."""

import math

import pytest
import torch
from checks import assert_close, check_on
from torch import nn
from torch.export import Dim

import rushlight

LENGTHS = [(5, 5), (2, 4), (5, 1)]


def layer(width=8, heads=2, **options):
    return nn.TransformerEncoderLayer(width, heads, 2 * width, batch_first=True, **options)


def padding(lengths, size=5):
    return torch.arange(size) >= torch.tensor(lengths)[:, None]


class Padded(nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, x, mask):
        return self.encoder(x, src_key_padding_mask=mask)


ENCODERS = {
    "plain": lambda: nn.TransformerEncoder(layer(), 2),
    "final norm": lambda: nn.TransformerEncoder(layer(), 1, nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8))),
    "unchecked": lambda: nn.TransformerEncoder(layer(), 1, mask_check=False),
    "not nested": lambda: nn.TransformerEncoder(layer(), 1, enable_nested_tensor=False),
    "norm first": lambda: nn.TransformerEncoder(layer(norm_first=True), 1),
    "large weights": lambda: nn.TransformerEncoder(layer(128), 1),
}


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize("name", ENCODERS)
@pytest.mark.long(keep=3)
def test_padded_positions(name):
    model = Padded(ENCODERS[name]()).eval()
    masks = [*map(padding, LENGTHS), padding((3, 4)).flip(1), padding((0, 3))][: 5 if name == "plain" else 4]
    masks = masks[1:] if name == "large weights" else masks  # The example has padding too.
    check_on(model, [(torch.randn(2, 5, model.encoder.layers[0].linear1.in_features), each) for each in masks])


@pytest.mark.filterwarnings("ignore:.*nested")
def test_a_padding_mask_of_floats_at_any_length():
    masks = [torch.zeros(2, size).masked_fill(padding((size, 2), size), -math.inf) for size in (5, 3, 9)]
    calls, length = [(torch.randn(*each.shape, 8), each) for each in masks], {1: Dim("length", min=2, max=9)}
    check_on(Padded(ENCODERS["plain"]()).eval(), calls, dynamic_shapes=[length, length])


def test_without_fast_paths_padding_is_computed():
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        check_on(Padded(ENCODERS["plain"]()).eval(), [(torch.randn(2, 5, 8), padding(each)) for each in LENGTHS])
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


@pytest.mark.parametrize("keyword", ["mask", "src_key_padding_mask"])
def test_a_float_bias_is_added_to_the_scores(keyword):
    encoder, bias = ENCODERS["plain"]().eval(), -torch.rand(5, 5).triu(1)
    library = rushlight.build(lambda x: encoder(x, **{keyword: bias}), torch.randn(5, 5, 8))
    x = torch.randn(5, 5, 8, requires_grad=True)  # That keeps eager PyTorch off its fast path.
    assert_close(library(x.detach()), encoder(x, **{keyword: bias}))


@pytest.mark.filterwarnings("ignore:.*nested")
def test_a_whole_transformer_needs_no_hint_that_its_mask_is_causal():
    net = nn.Transformer(8, 2, 1, 1, 16, batch_first=True).eval()

    def translate(source, target, is_padding, target_mask):
        causal = net.generate_square_subsequent_mask(target.shape[1])
        both = {"src_key_padding_mask": is_padding, "memory_key_padding_mask": is_padding}
        return net(source, target, tgt_mask=causal, **both), net.decoder(target, source, tgt_mask=target_mask)

    masks = torch.ones(4, 4).triu(1).bool(), torch.eye(4).bool(), torch.zeros(4, 4).bool()
    pairs = zip(LENGTHS, masks, strict=True)
    check_on(translate, [(torch.randn(2, 5, 8), torch.randn(2, 4, 8), padding(each), mask) for each, mask in pairs])


def test_a_mask_that_is_falsely_called_causal_is_not_silently_dropped():
    encoder, x, causal = ENCODERS["plain"]().eval(), torch.randn(1, 5, 8), torch.ones(5, 5).triu(1).bool()
    check_on(lambda x: encoder(x, causal, is_causal=True), [(x,)])
    with pytest.raises(rushlight.Error, match="does not match PyTorch"):
        rushlight.build(lambda x: encoder(x, causal | causal.triu(2).T, is_causal=True), x)


def test_a_float_mask_of_ones_gets_a_note():
    with pytest.warns(UserWarning, match=r"mask\.bool"):
        rushlight.build(Padded(layer()).eval(), (torch.randn(2, 5, 8), padding((3, 5)).float()))
