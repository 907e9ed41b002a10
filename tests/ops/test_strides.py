"""as_strided addresses storage, so it must see each tensor laid out as eager PyTorch lays it out."""

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, check
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from torch.export import Dim

import rushlight

FILTERS, SCALE = torch.randn(4, 4, 1), torch.randn(5, 4, 3).permute(2, 1, 0)

# Each takes a [3, 4, 5] tensor, and gives one whose storage holds 60 elements.
LAYOUTS = {
    "input": lambda x: x,
    "permuted": lambda x: x.permute(2, 0, 1),
    "sliced": lambda x: x[1:, ::2],
    "expanded": lambda x: x[0, 1].expand(4, 5),
    "computed in the operand's order": lambda x: x.mT.exp(),
    "computed in a weight's order": lambda x: SCALE * x,
    "made contiguous": lambda x: x.mT.contiguous(),
    "cloned": lambda x: x.transpose(0, 1).clone(),
    "reshaped by a copy": lambda x: x.mT.reshape(6, 10)[1],
    "one of several": lambda x: x.flip(0).split(2, 1)[1],
    "ours has channels last": lambda x: F.conv1d(x, FILTERS),
}
AXES = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 5)), max_size=3)
WINDOWS = st.tuples(AXES, st.none() | st.integers(0, 29))


@settings(max_examples=2, phases=[Phase.generate])
@given(st.lists(WINDOWS, min_size=2 * len(LAYOUTS), max_size=2 * len(LAYOUTS), unique_by=repr))
def test_any_window_on_any_layout(windows):
    def model(x):
        return [
            layout(x).as_strided([size for size, _ in axes], [stride for _, stride in axes], offset)
            for layout, (axes, offset) in zip([*LAYOUTS.values()] * 2, windows, strict=True)
        ]

    check(model, torch.randn(3, 4, 5))


def test_writes_through_a_window():
    def model(x):
        y = x.mT * 2
        y.as_strided((2, 3), (7, 2), 4).add_(x[0, :2, :3])
        return y, y[1].as_strided((3,), (5,)), x.as_strided_scatter(x[0, 0], (5,), (11,), 2)

    check(model, torch.randn(3, 4, 5))


def test_frames_of_a_signal_of_dynamic_length():
    def model(x):
        return (x * 2).as_strided((2, (x.shape[1] - 4) // 2 + 1, 4), (x.shape[1], 2, 1))

    library = rushlight.build(model, (torch.randn(2, 10),), dynamic_shapes=({1: Dim.DYNAMIC(min=6, max=20)},))
    for x in (torch.randn(2, length) for length in range(6, 21)):
        assert_close(library(x), model(x))


def test_memory_that_nothing_filled_is_refused():
    with pytest.raises(rushlight.Error, match="memory that no tensor of the model fills"):
        rushlight.build(lambda x: x.clone().resize_(9), (torch.randn(4),))
