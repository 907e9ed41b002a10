"""Operators whose result's shape is arithmetic, at every size of a dynamic axis."""

import numpy as np
import pytest
from checks import assert_close
from hypothesis import assume, currently_in_test_context, given, settings
from hypothesis import strategies as st
from onnx_models.support import check, check_traced, expected, floats, ints, saved
from torch.export import Dim

import rushlight

EXAMPLES = 25
ENDS = st.one_of(st.integers(-9, 9), st.sampled_from([-(2**63) + 1, 2**62]))


def runs(path, calls, may_be_empty):
    try:
        return all(may_be_empty or each.size for inputs in calls for each in expected(path, inputs))
    except Exception:  # ONNX Runtime rejects these attributes.
        return False


@pytest.fixture(scope="module")
def at_all_sizes(tmp_path_factory):
    def run(nodes, least=1, make=rushlight.trace, **weights):
        path = saved(tmp_path_factory.mktemp("sizes"), "float[1, 2, 5, n] x", nodes, **weights)
        calls = [[floats(1, 2, 5, n)] for n in range(least + 7, least - 1, -1)]
        if currently_in_test_context():
            assume(runs(path, calls, may_be_empty="Slice" in nodes))
        check(path, *calls, make=make, dynamic_shapes={"n": Dim("n", min=least, max=least + 7)})

    return run


def pair(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


def padding():
    named = st.sampled_from(["VALID", "SAME_UPPER", "SAME_LOWER"]).map(lambda each: f'auto_pad="{each}"')
    return st.one_of(named, st.tuples(pair(0, 2), pair(0, 2)).map(lambda each: f"pads={[*each[0], *each[1]]}"))


@settings(max_examples=EXAMPLES)
@given(ENDS, ENDS, st.sampled_from([1, 2, 3, -1, -2]))
def test_slice(at_all_sizes, start, end, step):
    at_all_sizes("y = Slice(x, a, b, axis, step)", a=ints(start), b=ints(end), axis=ints(-1), step=ints(step))


@settings(max_examples=EXAMPLES)
@given(pair(-1, 3), pair(-1, 3), st.sampled_from(["constant", "edge", "reflect", "wrap"]))
def test_pad(at_all_sizes, before, after, mode):
    at_all_sizes(f'y = Pad<mode="{mode}">(x, pads)', 5, pads=ints(0, 0, *before, 0, 0, *after))


@settings(max_examples=EXAMPLES)
@given(
    st.sampled_from(["y, y2 = MaxPool<", "y = AveragePool<", "y = AveragePool<count_include_pad=1, ", "y = LpPool<"]),
    *(pair(3, 4), pair(1, 3), padding(), st.booleans()),
)
def test_pooling(at_all_sizes, start, taps, strides, pads, rounds_up):
    ceil_mode = int(rounds_up and "auto" not in pads)
    at_all_sizes(f"{start} kernel_shape={taps}, strides={strides}, {pads}, ceil_mode={ceil_mode}>(x)", 4)


@settings(max_examples=EXAMPLES)
@given(st.sampled_from(["Conv", "ConvTranspose"]), pair(2, 4), pair(1, 2), padding())
def test_convolution(at_all_sizes, name, taps, strides, pads):
    at_all_sizes(f"y = {name}<strides={strides}, {pads}>(x, w, b)", 4, w=floats(2, 2, *taps), b=floats(2))


@settings(max_examples=2 * EXAMPLES)
@given(
    st.sampled_from(["nearest", "linear", "cubic"]),
    st.sampled_from(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
    st.sampled_from(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    st.lists(st.sampled_from([0.5, 0.75, 1.25, 1.5, 2, 3]), min_size=2, max_size=2),
    st.booleans(),
)
def test_resize(at_all_sizes, mode, transform, rounding, scales, has_sizes):
    attrs = f'mode="{mode}", coordinate_transformation_mode="{transform}", nearest_mode="{rounding}"'
    to = ints(1, 2, *(int(5 * each) for each in scales)) if has_sizes else np.array([1, 1, *scales], np.float32)
    at_all_sizes(f"y = Resize<{attrs}>(x, ,{',' * has_sizes} to)", 4, to=to)


def test_shapes_that_are_computed_in_tensors_compile(at_all_sizes):
    nodes = """
        shape = Shape(x) n = Gather(shape, three) f = Cast<to=1>(n)
        scaled = Mul(f, part) up = Ceil(scaled) count = Cast<to=7>(up) y1 = Range(zero, count, one)
        y2 = Div(x, scaled) y3 = Identity(shape)
        short = Sub(n, three) pads = Mul(sides, short) y4 = Pad(x, pads)
        rest = Mod(n, three) is_even = Equal(rest, zero) width = Where(is_even, one, rest)
        end = Unsqueeze(width, axes) y5 = Slice(x, axes, end, last)
        y6 = Reshape(x, merged) y7, y8 = Split<axis=3, num_outputs=2>(x)
    """
    weights = {"zero": 0, "one": 1, "three": 3, "part": np.float32(0.75), "axes": ints(0), "last": ints(-1)}
    at_all_sizes(nodes, 2, rushlight.build, sides=ints(0, 0, 1, 1, 0, 0, 0, 0), merged=ints(0, -1, 5), **weights)


def test_a_product_that_float32_rounds_is_not_taken_for_a_fraction(tmp_path):
    """In float32, 41 times its own reciprocal is below 1."""
    nodes = "n = Size(x) f = Cast<to=1>(n) scaled = Mul(f, part) y = Floor(scaled)"
    path = saved(tmp_path, "float[n] x", nodes, part=np.float32(1 / 41))
    check_traced(path, *([floats(n)] for n in (40, 41, 42, 82)), dynamic_shapes=[[Dim("n", max=100)]])


def test_a_range_shrinks_to_what_the_model_takes(tmp_path):
    nodes = """a = Conv(x, w) y = Reshape(a, pairs)
        n = Shape<start=2>(a) to = Concat<axis=0>(n, pairs) b = Tile(a, twice) y2 = Reshape(b, to)"""
    path = saved(tmp_path, "float[1, 2, n] x", nodes, w=floats(1, 2, 5), pairs=ints(-1, 2), twice=ints(1, 2, 1))
    with pytest.warns(match="axis 2 of input 'x' takes only 6 to 20"):
        library = check(path, *([floats(1, 2, n)] for n in (8, 6, 20)), dynamic_shapes={"n": Dim("n", max=21)})
    with pytest.raises(rushlight.Error):
        library(floats(1, 2, 9))


def test_rounded_sizes_are_those_of_onnx_runtime(tmp_path):
    nodes = """
        n = Size(x) single = Cast<to=1>(n) double = Cast<to=11>(n)
        part = Mul(double, tenths) count = Cast<to=7>(part) y1 = Range(zero, count, one)
        y2 = Range(half, single, step) y3 = Resize(x, , scales) to = Shape(other) y4 = Resize(x, , , to)
        y5 = Resize<nearest_mode="round_prefer_ceil">(x, , , to)
    """
    numbers = {"tenths": 0.7, "zero": 0, "one": 1, "half": np.float32(0.5), "step": np.float32(1.5)}
    path = saved(tmp_path, "float[n] x, float[m] other", nodes, scales=np.float32([1.3]), **numbers)
    calls = ([floats(n), floats(m)] for n in (14, 4, 5, 10, 26, 30, 90, 170) for m in (19, 3, 11, 41))
    check(path, *calls, dynamic_shapes={"n": Dim("n", min=4, max=200), "m": Dim("m", max=50)})


def test_inputs_share_the_sizes_that_the_model_equates(tmp_path, cli):
    nodes = "both = Concat<axis=1>(past, x) y = Mul(both, mask)"
    path = saved(tmp_path, 'float[a, p] past, float[b, n] x, float[c, "p + 1"] mask', nodes)
    flags = "past:0=4 x:0=3 mask:0=4 p=5 n=6 mask:1=20".replace(" ", " --dynamic ").split()
    assert cli("build", path, "-o", tmp_path / "built", "--dynamic", *flags).status == 0
    inputs = floats(3, 2), floats(3, 4), floats(3, 6)
    assert_close([*rushlight.load(tmp_path / "built")(*inputs).values()], expected(path, inputs))


def test_sizes_that_neither_takes_are_not_checked(tmp_path):
    path = saved(tmp_path, "float[h, w] x", "flat = Reshape(x, all) y, y2 = TopK(flat, k)", all=ints(-1), k=ints(10))
    library = check(path, [floats(8, 12)], [floats(1, 10)], dynamic_shapes=[[Dim("h", max=12), Dim("w", max=12)]])
    with pytest.raises(rushlight.Error):
        library(floats(3, 3))


def test_sizes_that_must_agree_are_checked_in_each_call(tmp_path):
    nodes = "at = NonZero(x) picked = Squeeze(at, axes) some = Gather(x, picked) y = Add(some, other)"
    path = saved(tmp_path, "float[3] x, float[2] other", nodes, axes=ints(0))
    library = check(path, [np.float32([1, 0, 2]), floats(2)])
    with pytest.raises(rushlight.Error):
        library(np.float32([1, 3, 2]), floats(2))
