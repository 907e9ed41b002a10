"""Writes at indices and through views."""

import pytest
import torch
import torch.nn.functional as F
from checks import check, check_on
from hypothesis import given, settings
from hypothesis import strategies as st
from releases import exports

import rushlight

REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


@settings(max_examples=4)
@given(
    st.lists(st.integers(1, 19), min_size=1, max_size=3),
    st.integers(-3, 2),
    st.sampled_from([torch.float32, torch.int64]),
)
def test_scatters(shape, dim, dtype):
    dim = max(-len(shape), min(dim, len(shape) - 1))

    def model(x, source, index, line, order):
        part, how = source.index_select(dim, line), [(r, own) for r in REDUCTIONS for own in (True, False)]
        return [
            x.scatter(dim, index, source),
            x.scatter(dim, index, 3),
            x.scatter(dim, index, 2, reduce="multiply"),
            x.scatter_add(dim, index, source),
            *(x.scatter_reduce(dim, index, source, reduce, include_self=own) for reduce, own in how),
            x.index_add(dim, line, part, alpha=-2),
            x.index_copy(dim, order, source),
            x.index_fill(dim, line - shape[dim], 7),
            x.index_reduce(dim, line, part, "amax", include_self=False),
            x.put(line - 1, line.to(dtype), accumulate=True),
        ]

    x, source = ((torch.randn(shape) * 2).to(dtype) for _ in range(2))
    index = torch.randint(shape[dim], [max(size - 1, 1) for size in shape])
    check(model, x, source.clamp(-2, 2), index, torch.randint(shape[dim], (4,)), torch.randperm(shape[dim]))


def test_assignment_at_indices():
    def model(x, i, j, v):
        a, b, c, d = (x.clone() for _ in range(4))
        a[i, :, j] = v[:3, None]
        b[:, i[:, None], j] = v[:3]
        c[1:, j] += 1
        d[0, 1:][i] = d[2, 0]
        return a, b, c, d, x.index_put((i, i), v, accumulate=True)

    check(model, torch.randn(4, 5, 6), torch.tensor([0, -1, 2]), torch.tensor([-5, 1, 3]), torch.randn(6))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, i: x.scatter(0, i, 1.0),
        lambda x, i: x.index_add(0, i, x[:1]),
        lambda x, i: x.index_copy(0, i, x[:1]),
        lambda x, i: x.index_put((i,), x[:1]),
    ],
)
def test_an_index_out_of_range_is_an_error(write):
    library = check(write, torch.randn(3), torch.tensor([2]))
    for index in (3, -4):
        with pytest.raises(rushlight.Error, match="out of range"):
            library(torch.randn(3), torch.tensor([index]))


WRITES = {
    "row": lambda x, y, i: x[1].copy_(y[2]),
    "shift": lambda x, y, i: x[1:].copy_(y[:-1].clone()),
    "transposed": lambda x, y, i: x.t()[::2].mul_(2),
    "nested": lambda x, y, i: x[1:][1].index_copy_(0, i, y[0, :2].clone()),
    "rows": lambda x, y, i: x.index_add_(0, i, y[:2].clone()),
    "flat": lambda x, y, i: x.view(-1).index_fill_(0, i, 5),
    "diagonal": lambda x, y, i: x.diagonal().add_(y[0].clone()),
    "scalar": lambda x, y, i: x.__setitem__((2, i), y[1, 1].clone()),
}


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(WRITES)), st.integers(0, 5), st.integers(0, 5), st.booleans()),
        min_size=3,
        max_size=8,
    )
)
def test_a_write_in_place_never_shows_in_an_older_value(steps):
    def model(start, i):
        values = [start * 2, start.cos()]
        for name, target, source, keeps_old in steps:
            x = values[target % len(values)]
            if keeps_old:
                values.append(x := x.clone())
            WRITES[name](x, values[source % len(values)], i)
        return [each + 0.0 for each in values[::2]], values[-1]

    check(model, torch.randn(4, 4), torch.tensor([3, 0]))


def test_embedding_bags():
    table = torch.randn(9, 5)

    def model(indices, offsets, weights):
        bags = [
            F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=p)
            for mode in ("sum", "mean", "max")
            for p in (None, 2, -1)
        ]
        return [
            *bags,
            F.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights),
            F.embedding_bag(indices, table, F.pad(offsets, (0, 1), value=6), include_last_offset=True),
            F.embedding_bag(indices.reshape(2, 3), table),
        ]

    indices = torch.tensor([1, 2, 2, 8, 0, 1])
    check_on(model, [(indices, torch.tensor(each), torch.randn(6)) for each in ([0, 1, 3, 5], [0, 0, 4, 6])])


def test_an_embedding_with_a_greatest_norm_shortens_the_rows_that_it_reads():
    model = torch.nn.Embedding(6, 5, max_norm=1.5, norm_type=1).eval()
    check_on(model, [(torch.tensor(each),) for each in ([[1, 4], [1, 0]], [[5, 4], [2, 2]])])


def test_segments():
    def model(x, lengths, offsets):
        options = [{"reduce": how, "initial": start} for how in ("sum", "prod", "mean", "max") for start in (None, 2)]
        by_length = [torch.segment_reduce(x, lengths=lengths, axis=1, **each) for each in options]
        return by_length, torch.segment_reduce(x, "min", offsets=offsets, axis=1)

    x, offsets = torch.randn(2, 6, 3), torch.tensor([[1, 1, 4], [0, 5, 6]])
    library = check(model, x, torch.tensor([[2, 0, 4], [1, 5, 0]]), offsets)
    with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
        library(x, torch.tensor([[2, 0, 5], [1, 5, 0]]), offsets)


def test_an_index_under_a_false_mask_may_lie_anywhere():
    def model(x, index):
        mask, aten = (index >= -4) & (index < 4), torch.ops.aten
        picked = aten._unsafe_masked_index(x, mask, [index], 7)
        return picked, aten._unsafe_masked_index_put_accumulate(x, mask, [index], picked)

    check(model, torch.randn(4), torch.tensor([9, -1, 2, -5, 2]))


def test_writing_at_an_index_with_no_axes():
    can_slice = exports("a slice at a place from the data")

    def model(x, row, start):
        y = x.clone()
        y[row] = 0
        y[0, start % 4] = x.sum()
        y[row - 1, slice(start if can_slice else 2, None)] = -1
        return y, x[row], x[..., start % 4]

    check_on(
        model, [(torch.randn(3, 4), torch.tensor(row), torch.tensor(start)) for row, start in [(1, 2), (2, 0), (-1, 5)]]
    )
