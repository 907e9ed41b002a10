"""Sizes and numbers that come from the data."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close, check_on
from releases import exports, needs_export_of
from torch.export import Dim

import rushlight

X = torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
WEIGHT = torch.randn(7, 3, generator=torch.Generator().manual_seed(1))
ONE = torch.full((5, 3), -1.0).index_put((torch.tensor(3), torch.tensor(0)), torch.tensor(2.0))
HAS_LOG_SOFTMAX = exports("log_softmax of rows picked by the data")
UNIQUE_DTYPE = torch.float32 if exports("the inverse of unique floats") else torch.int64
SOME_NONE_ALL_ONE = [(X,), (-X.abs(),), (X.abs(),), (ONE,)]


def picking(x):
    rows = x[x[:, 0] > 0]
    return {
        "nonzero": (x > 0).nonzero(),
        "tuple": torch.where(x.relu()),
        "masked_select": x.masked_select(x[:, :1] > 0),
        "broadcast by its mask": x[0].masked_select(x > 0),
        "tuple of a number": x[0, 0].relu().nonzero(as_tuple=True),
        "mask": x[x > 0] * 2,
        "columns": x[:, x[0] > 0],
        "layer": F.layer_norm(F.linear(rows, WEIGHT).relu(), (7,)),
        "reduced": rows.sum(0),
        "transposed": rows.t() @ rows,
        "joined": torch.cat([rows, x]),
        "counted": x * rows.shape[0],
        "static": torch.nonzero_static(x > 0, size=4, fill_value=-7),
    }


def kernels_on_picked_rows(x):
    rows = x[x[:, 0] > 0]
    torch._check(rows.shape[0] <= 5)
    return {
        "softmax": (rows.softmax(0), rows.t().softmax(1)),
        "log_softmax": rows.log_softmax(1) if HAS_LOG_SOFTMAX else (),
        "sort": (rows.sort(0)[0], rows.sort(1)[1], rows.topk(2)[0]),
        "scan": rows.cumsum(0),
        "statistics": (rows.mean(0), rows.norm(dim=0)),
        "product": (rows @ x.t(), rows @ rows.t(), x.t()[:, : rows.shape[0]] @ rows + 1),
        "search": torch.searchsorted(rows[:, 0].sort()[0], x),
    }


def writing(x):
    y = x.clone()
    y[x > 0] = x[x > 0].sqrt()
    z = x.clone()
    z[x[:, 0] > 0] = x[0]
    return y, z, x.masked_scatter(x > 0, x.t() * 3)


def floats(x):
    peak = x.max().item()
    return (
        x * peak,
        x > peak / 2,
        x.clamp(max=peak - 1),
        torch.full((2,), peak),
        x.long() + peak,
        x + math.floor(peak * 3),
    )


def distinct(x):
    whole = (x * 2).long()
    return whole.unique(return_inverse=True, return_counts=True), whole.unique_consecutive(return_counts=True)


def distinct_slices(x):
    signs, wanted = x.sign().to(UNIQUE_DTYPE), {"return_inverse": True, "return_counts": True}
    return signs.unique(dim=0, **wanted), signs.unique(dim=-1), signs[None].unique_consecutive(dim=1, **wanted)


def repeating(x):
    repeats = (x[:, 0] > 0) * 2
    rows, all_alike = x.repeat_interleave(repeats, 0), x.repeat_interleave(repeats[:1])
    torch._check(rows.shape[0] <= 10)
    torch._check(all_alike.shape[0] <= 30)
    return (
        rows,
        all_alike,
        x.repeat_interleave(torch.stack([repeats[0], 2 - repeats[0], repeats[0] * 0]), 1, output_size=2),
    )


@pytest.mark.parametrize(
    "model", [picking, kernels_on_picked_rows, writing, floats, distinct, distinct_slices, repeating]
)
def test_any_number_may_be_picked(model):
    program = rushlight.trace(model, (X,))
    check_on(model, SOME_NONE_ALL_ONE, program=program)
    parsed = rushlight.parse(str(program))
    assert str(parsed) == str(program)
    assert_close(parsed(ONE), model(ONE))


def test_rows_are_routed_to_experts_by_counts_from_the_data():
    experts = torch.randn(3, 4, 6)

    def route(x):
        chosen = x[:, :3].argmax(1)
        order, counts = chosen.argsort(stable=True), (chosen[:, None] == torch.arange(3)).sum(0).tolist()
        y = torch.cat([rows @ expert for expert, rows in zip(experts, x[order].split(counts), strict=True)])
        return torch.zeros(8, 6).index_add(0, order, y * x[order, :1]), y.view(2, 4, 6)

    library = rushlight.build(route, torch.randn(8, 4))
    for x in (torch.randn(8, 4), torch.randn(8, 4) + torch.tensor([0, 9, 0, 0])):
        assert_close(library(x), route(x))


def test_sizes_of_a_split_must_add_up():
    library = rushlight.build(lambda x, sizes: x.split(sizes.tolist()), (torch.ones(5), torch.tensor([2, 3])))
    assert [part.tolist() for part in library(torch.arange(5.0), torch.tensor([1, 4]))] == [[0], [1, 2, 3, 4]]
    for sizes in ([3, 3], [1, 1], [-1, 6]):
        with pytest.raises(rushlight.Error, match="checks"):
            library(torch.ones(5), torch.tensor(sizes))


def test_picking_from_a_dynamic_input():
    check_on(picking, [(X,), (X[:1],), (X.repeat(2, 1),)], dynamic_shapes=[{0: Dim("n", max=10)}])


@needs_export_of("a slice at a place from the data")
def test_slices_at_integers_from_the_data_follow_python():
    def model(x, ends):
        start, end = ends.tolist()
        return x[start:end], x[:end:2].sum(0), x[start:, 0] + start

    ends = [(1, 4), (0, 0), (3, 1), (-2, 9), (-9, -1), (7, 8)]
    check_on(model, [(X, torch.tensor(each)) for each in ends])


@needs_export_of("a slice at a place from the data")
def test_narrowing_at_a_start_from_the_data():
    library = check_on(lambda x, start: x.narrow(0, start, 2), [(X, torch.tensor(i)) for i in (1, 0, 3, -2, -5)])
    for start in (4, -1, -6):
        with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
            library(X, torch.tensor(start))


def test_an_index_from_the_data_is_checked():
    library = check_on(lambda x, i: x[i.item()] * 2, [(X, torch.tensor(i)) for i in (1, -1, -5, 4)])
    for index in (5, -6, 2**63 - 1):
        with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
            library(X, torch.tensor(index))


def test_a_checked_size_is_bounded_and_enforced():
    def model(counts):
        repeated = torch.repeat_interleave(counts)
        torch._check(repeated.shape[0] <= 10)
        total = counts.sum().item()
        torch._check(total <= 10)
        return repeated, torch.arange(total)

    library = check_on(model, [(torch.tensor(each),) for each in ([2, 0, 3], [0, 0, 0], [0, 10, 0])])
    for counts in ([5, 5, 1], [3, -1, 0]):
        with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
            library(torch.tensor(counts))


def test_a_size_with_no_bound_is_refused_with_advice():
    with pytest.raises(rushlight.Error, match=r"torch\._check"):
        rushlight.build(lambda n: torch.ones(n.item()), torch.tensor(3))


def test_assertions_hold_in_a_module_that_returns_nothing():
    class Guard(torch.nn.Module):
        def forward(self, x):
            torch._assert_async((x < 100).all())

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.guard = Guard()

        def forward(self, x):
            self.guard(x)
            return x + 1

    with pytest.raises(rushlight.Error, match="fails one of the model's checks"):
        check_on(Model(), [(X,)])(X + 200)


def test_an_assertion_without_a_message_is_kept():
    def model(x):
        torch._assert_async((x > 0).all())
        return x.log()

    with pytest.raises(rushlight.Error, match="checks"):
        rushlight.build(model, torch.ones(2))(torch.tensor([1.0, -1]))


def test_a_shuffle_of_channels_that_the_data_chose():
    def shuffled(x):
        y = x[..., x[0, 0, 0] < 100]
        images, height, width, channels = y.shape
        torch._check(channels >= 4)
        torch._check(channels % 2 == 0)
        y = (y.reshape(images, height, width, 2, channels // 2) * 2).permute(0, 4, 3, 1, 2)
        return y.reshape(images, channels, height, width).movedim(1, -1).softmax(-1)[..., :2] @ torch.ones(2, 3).tril()

    x = torch.randn(2, 4, 6, 12)
    assert_close(rushlight.build(shuffled, x)(x), shuffled(x))
