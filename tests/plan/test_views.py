"""Views against NumPy's, on a buffer that holds each element's own position."""

import math

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rushlight.ir.sizes import Dimension
from rushlight.plan.views import Buffer, View


@st.composite
def views(draw):
    """A View after a few changes, and the NumPy array after the same."""
    shape = tuple(draw(st.lists(st.sampled_from([1, 2, 3, 4, 6]), min_size=1, max_size=4)))
    data = np.arange(math.prod(shape))
    view, array = View.dense(Buffer(torch.int64, data.size, data), shape), data.reshape(shape)
    for change in draw(st.lists(st.sampled_from(["permute", "slice", "broadcast"]), max_size=3)):
        if change == "permute":
            axes = draw(st.permutations(range(view.rank)))
            view, array = view.permuted(axes), array.transpose(axes)
        elif change == "slice":
            axis, step = draw(st.integers(0, view.rank - 1)), draw(st.sampled_from([1, 2, -1]))
            start = draw(st.integers(0, view.shape[axis] - 1))
            array = array[*[slice(None)] * axis, start::step]
            view = view.sliced(axis, start, array.shape[axis], step)
        else:
            shape = tuple(2 if size == 1 else size for size in view.shape)
            view, array = view.broadcast(shape), np.broadcast_to(array, shape)
    return view, array


@st.composite
def shapes_holding(draw, count):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([size for size in range(1, count + 1) if count % size == 0])))
        count //= shape[-1]
    return (*shape, count)


@given(views())
def test_views_address_what_numpy_does(pair):
    view, array = pair
    assert np.array_equal(view.array(), array)
    assert view.is_dense() == array.flags.c_contiguous


@settings(max_examples=400)
@given(views(), st.data())
def test_reshaped_succeeds_exactly_when_numpy_needs_no_copy(pair, data):
    view, array = pair
    shape = data.draw(shapes_holding(array.size))
    reshaped, expected = view.reshaped(shape), array.reshape(shape)
    assert (reshaped is not None) == np.shares_memory(expected, array)
    assert reshaped is None or np.array_equal(reshaped.array(), expected)


def test_reshaped_with_a_dynamic_size():
    n = Dimension("n", low=1, high=9, example=4)
    view = View.dense(Buffer(torch.float32, 12 * n), (2, n, 6))
    assert view.reshaped((2 * n, 2, 3)).strides == (6, 3, 1)
    assert view.permuted((0, 2, 1)).reshaped((2, 6 * n)) is None
    assert view.sliced(1, 1, n - 1).reshaped((2 * n - 2, 6)) is None
