"""The kinds of fault that model converters are known for, each on generated cases. Many cases share one build.

The borders of pooling and resizing are in test_windows.py and test_resizing.py.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F
from checks import assert_close, check
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from releases import exports
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map

import rushlight

# Shrinking would take hundreds of builds.
few_builds = settings(max_examples=2, phases=[Phase.generate])

AXES = st.integers(-3, 2)
BOUNDS = st.none() | st.integers(-7, 7)
SLICES = st.builds(slice, BOUNDS, BOUNDS, st.integers(1, 3))
SCALARS = st.sampled_from([-2.5, -1, 0, 0.5, 1, 3])
CORRECTIONS = SCALARS if exports("a negative correction") else SCALARS.map(abs)

# Each gives a view of a cube, from a choice of axis.
VIEWS = [
    lambda x, axis: x.transpose(axis, 1),
    lambda x, axis: x.movedim(axis, 0)[1::2],
    lambda x, axis: x.narrow(axis, 1, 3),
    lambda x, axis: x.diagonal(1)[None].transpose(axis, 0),
    lambda x, axis: x.select(axis, -1).unflatten(0, (2, 2)),
]
OVERLAPPING_VIEWS = [lambda x, axis: x.narrow(axis, 2, 1).expand(4, 4, 4), lambda x, axis: x[0].unfold(axis % 2, 3, 1)]


def several(*strategies, count=10):
    return given(st.lists(st.tuples(*strategies), min_size=count, max_size=count, unique_by=repr))


def call_of(function, **options):
    """Calls with any of the options given, and the others left out."""
    return st.fixed_dictionaries({}, optional=options).map(lambda chosen: partial(function, **chosen))


@few_builds
@several(
    st.one_of(
        call_of(lambda x, **given: torch.baddbmm(x, x, x.mT, **given), alpha=SCALARS, beta=SCALARS),
        call_of(lambda x, **given: torch.addcdiv(x, x, x.exp(), **given), value=SCALARS),
        call_of(
            lambda x, **given: F.cross_entropy(x, x.argmin(1), x[0, 0].abs(), **given),
            ignore_index=st.integers(0, 3),
            label_smoothing=st.sampled_from([0.1, 0.5]),
            reduction=st.sampled_from(["none", "sum"]),
        ),
        call_of(torch.var, dim=AXES, correction=CORRECTIONS, keepdim=st.booleans()),
        call_of(torch.linalg.vector_norm, ord=SCALARS | st.just(math.inf), dim=AXES, keepdim=st.booleans()),
        call_of(torch.diagonal, offset=st.integers(-5, 5), dim2=st.sampled_from([1, -1])),
        call_of(F.softplus, beta=st.sampled_from([0.5, 3]), threshold=SCALARS),
        call_of(lambda x, **given: x.log().nan_to_num(**given), nan=SCALARS, neginf=SCALARS),
        call_of(lambda x, **given: F.layer_norm(x, (4, 4), **given), eps=st.just(0.7), bias=st.just(torch.eye(4))),
    ),
    count=16,
)
def test_no_optional_argument_is_dropped(cases):
    check(lambda x: [function(x) for (function,) in cases], torch.randn(4, 4, 4))


@few_builds
@several(st.sampled_from([torch.int64, torch.int16, torch.float32, torch.float64]), st.integers(-9, 9).filter(bool))
def test_division_is_pythons(cases):
    def divided(x, number):
        odd = 2 * x + 1
        return [
            x // number,
            x % number,
            number // odd,
            number % odd,
            x.fmod(number),
            x.div(number, rounding_mode="trunc"),
        ]

    check(lambda x: [divided(x.to(dtype), number) for dtype, number in cases], torch.arange(-20, 21))


@few_builds
@several(SLICES, SLICES | st.integers(-4, 3), st.integers(-9, 9), AXES)
def test_indexing_is_pythons(cases):
    def model(x, index):
        return [(x[a, ..., b], x[index, a], x[b, None, index], x.roll(shift, axis)) for a, b, shift, axis in cases]

    check(model, torch.randn(4, 5, 4), torch.tensor([-4, 3, -1, 0]))


READERS = [
    *(torch.flatten, torch.tril, torch.linalg.svdvals, lambda x: x.argmax(), lambda x: x.view(torch.int32)),
    *(lambda x: x.cummin(1), lambda x: x.logcumsumexp(0), lambda x: x.softmax(1), lambda x: x.var((0, 2))),
    *(lambda x: x @ x.mT, lambda x: F.layer_norm(x, x.shape[1:]), lambda x: F.pad(x, (1, 0), "circular")),
    *(lambda x: torch.cat([x, x.flip(1)], 2), lambda x: x.repeat(1, 2, 1), lambda x: torch.linalg.det(x @ x.mT / 9)),
]


@few_builds
@several(st.sampled_from(VIEWS + OVERLAPPING_VIEWS), AXES, count=len(READERS))
def test_no_strides_are_assumed(cases):
    check(
        lambda x: [read(view(x, axis)) for read, (view, axis) in zip(READERS, cases, strict=True)], torch.randn(4, 4, 4)
    )


WRITES = [
    lambda view: view.add_(1),
    lambda view: view.mul_(view.sum(-1, keepdim=True).tanh()),
    lambda view: view.copy_(view.flip(0, 1, 2)),
    lambda view: view[..., 1:].copy_(view[..., :-1].clone()),
    lambda view: view.clamp_(min=0),
    lambda view: view[0].fill_(2),
]


@few_builds
@several(st.sampled_from(VIEWS), AXES, st.sampled_from(WRITES), count=8)
def test_a_write_shows_in_every_view(cases):
    def model(x):
        y = x.clone()
        views = [view(y, axis) for view, axis, _ in cases]
        between = [write(view) * 1 for view, (_, _, write) in zip(views, cases, strict=True)]
        return x, y, views, between

    check(model, torch.randn(4, 4, 4))


LAYERS = [
    lambda x, weight, bias: F.linear(x, weight, bias),
    lambda x, weight, bias: x @ weight,
    lambda x, weight, bias: F.conv1d(x, weight[..., None], bias),
    lambda x, weight, bias: x * weight + bias,
]
FOLDED = [
    lambda y, numbers: y * numbers,
    lambda y, numbers: y + numbers[:, None],
    lambda y, numbers: F.batch_norm(y, numbers, numbers.abs()).relu(),
    lambda y, numbers: (y * numbers[:, None], y),
    lambda y, numbers: (y + numbers).clamp(0, 1).reshape(-1, 4) + y.flatten(0, 1),
]


@few_builds
@several(st.sampled_from(LAYERS), st.sampled_from(FOLDED), st.booleans())
def test_folding_leaves_a_shared_weight_as_it_was(cases):
    weight, bias, numbers = torch.randn(4, 4), torch.randn(4), torch.randn(4)

    def model(x):
        return [fold(layer(x, weight, bias), bias if same else numbers) for layer, fold, same in cases], weight, bias

    check(model, torch.randn(2, 4, 4))


AWKWARD = st.sampled_from([math.nan, math.inf, -math.inf, 1e30, -1e30, 90.0, -200.0, 0.0])


@few_builds
@several(st.lists(AWKWARD, min_size=1, max_size=3), st.sampled_from([1, 3, 16, 19, 70]), count=8)
def test_softmax_of_awkward_rows(cases):
    """In the first row the awkward values are all there is."""

    def rows(values, length):
        x = torch.randn(3, length)
        x[0] = torch.tensor(values).repeat(length)[:length]
        x[1, torch.randint(length, (len(values),))] = torch.tensor(values)
        return x

    def normalized(x):
        return [*x.softmax(1), *x.log_softmax(1), *x.T.double().softmax(0).T, *x.logsumexp(1), x.logcumsumexp(1)]

    check(lambda *inputs: list(map(normalized, inputs)), *(rows(*case) for case in cases))


@few_builds
@several(AWKWARD, st.sampled_from(["query", "key", "value", "mask"]), st.sampled_from([1, 5]), count=8)
def test_attention_with_one_awkward_number(cases):
    """The plain formula is the truth, since PyTorch's fused kernel hides some NaNs. One query has its own kernel."""

    def tensors(number, place, queries):
        shapes = {"query": (queries, 6), "key": (19, 6), "value": (19, 3), "mask": (queries, 19)}
        made = {name: torch.randn(2, *shape) for name, shape in shapes.items()}
        made[place][0, -1, 2] = number
        return list(made.values())

    def model(inputs):
        return [list(F.scaled_dot_product_attention(*each)) for each in inputs]

    inputs = [tensors(*case) for case in cases]
    library = rushlight.build(model, (tree_map(torch.randn_like, inputs),))
    with sdpa_kernel(SDPBackend.MATH):
        assert_close(library(inputs), model(inputs))


@few_builds
@several(st.sampled_from([math.nan, math.inf, -math.inf]), st.sampled_from([2, 17, 70]), count=4)
def test_norms_keep_what_is_not_finite_in_its_own_row(cases):
    def normalized(x):
        return F.layer_norm(x, x.shape[-1:]), F.rms_norm(x, x.shape[-1:]), F.group_norm(x, 2), F.normalize(x), x.var(-1)

    inputs = [torch.randn(2, 4, length) for _, length in cases]
    for x, (number, length) in zip(inputs, cases, strict=True):
        x[1, 2, length // 2] = number
    check(lambda *inputs: list(map(normalized, inputs)), *inputs)


def test_a_norm_of_planes_is_accurate_whether_their_means_are_near_zero_or_far():
    x = torch.randn(1, 8, 40, 50) + torch.tensor([0, 0.9, 1, 1.1, -3, 30, 1e3, -1e5])[:, None, None]
    library = rushlight.build(F.instance_norm, (torch.randn_like(x),))
    torch.testing.assert_close(library(x), F.instance_norm(x.double()).float(), rtol=2e-6, atol=2e-6)


@few_builds
@several(st.sampled_from([0, 1e3, -1e5, 1e7]), st.sampled_from([0, 1, 1e3]), st.sampled_from([2, 17, 300]), count=5)
def test_norms_do_not_cancel(cases):
    """Eager float32 cancels more than the limit allows here, so the same layers in float64 are the truth."""

    def model(*inputs):
        return [(F.layer_norm(x, x.shape[-1:]), F.group_norm(x, 2), F.instance_norm(x), x.var(-1)) for x in inputs]

    inputs = [torch.randn(2, 4, length) * spread + center for center, spread, length in cases]
    library = rushlight.build(model, tuple(map(torch.randn_like, inputs)))
    assert_close(library(*inputs), tree_map(torch.Tensor.float, model(*(x.double() for x in inputs))))


DEGENERATE = [
    *(lambda x, axis: x.sum(axis), lambda x, axis: x.mean(axis, True), lambda x, axis: x.logsumexp(axis)),
    *(lambda x, axis: x.cummax(axis), lambda x, axis: x.log_softmax(axis), lambda x, axis: x.norm(dim=axis)),
    *(lambda x, axis: x.flip(axis).lgamma(), lambda x, axis: x.roll(1), lambda x, axis: torch.stack([x, x], axis)),
    *(lambda x, axis: x.tile(2, 1), lambda x, axis: x.count_nonzero(axis), lambda x, axis: torch.isin(x, x)),
]


@few_builds
@several(st.lists(st.integers(0, 2), max_size=3), st.sampled_from([0, -1]), count=len(DEGENERATE))
def test_tensors_with_no_elements_or_no_axes(cases):
    def model(*inputs):
        return [function(x, axis) for function, x, (_, axis) in zip(DEGENERATE, inputs, cases, strict=True)]

    check(model, *(torch.randn(shape) for shape, _ in cases))
