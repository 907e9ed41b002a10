"""Branches, loops, functions, recurrent layers and trees."""

import numpy as np
import pytest
from onnx_models.support import check, check_traced, floats, ints, saved
from product.support import refusal
from torch.export import Dim

import rushlight

LENGTH = {"n": Dim("n", max=6)}


def test_branches_may_differ_in_size(tmp_path):
    nodes = """
        y = If(c) <then_branch = g () => (a) { a = MatMul(x, w) },
            else_branch = g () => (b) { b = Concat<axis=0>(x, x) }>
        size = Size(x) is_long = Greater(size, limit)
        y2 = If(is_long) <then_branch = g () => (d) { d = Neg(x) }, else_branch = g () => (e) { e = Identity(x) }>
    """
    path = saved(tmp_path, "float[n, 5] x, bool c", nodes, w=floats(5, 7), limit=12)
    check(path, *([floats(n, 5), np.array(c)] for n in (3, 1) for c in (True, False)), dynamic_shapes=LENGTH)


def test_a_branch_that_cannot_run_fails_the_call(tmp_path):
    nodes = "y = If(c) <then_branch = g () => (a) { a = MatMul(x, w) }, else_branch = g () => (b) { b = Neg(x) }>"
    library = check(saved(tmp_path, "float[2, n] x, bool c", nodes, w=floats(5, 7)), [floats(2, 4), np.array(False)])
    with pytest.raises(rushlight.Error):
        library(floats(2, 4), np.array(True))


def test_loops(tmp_path):
    nodes = """
        shape = Shape(x) n = Gather(shape, zero)
        y1, y2 = Loop(n, always, start) <body = g (int64 i, bool c, float[3] h) => (c2, h2, row) {
            c2 = Identity(c) row = Gather(x, i) h1 = Add(h, row) h2 = Tanh(h1) }>
        y3, y4 = Loop(twenty, always, x) <body = g (int64 i, bool c, v) => (c2, v2, top) {
            v2 = Mul(v, half) top = ReduceMax<keepdims=0>(v2) c2 = Greater(top, small) }>
        y5 = Loop(three, always, x) <body = g (int64 i, bool c, v) => (c2, v2) {
            c2 = Identity(c) v2 = Concat<axis=1>(v, x) }>
        y6, y7 = Scan(start, x) <num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[1],
            body = g (float[3] h, float[3] row) => (h2, out) { h2 = Add(h, row) out = Neg(h2) }>
    """
    numbers = {"zero": 0, "three": 3, "twenty": 20, "always": True, "half": np.float32(0.5), "small": np.float32(0.1)}
    path = saved(tmp_path, "float[n, 3] x", nodes, start=floats(3), **numbers)
    check(path, *([abs(floats(n, 3)) * n] for n in (4, 1, 6)), dynamic_shapes=LENGTH)


def test_an_endless_loop_needs_a_bound_for_its_rows(tmp_path):
    nodes = """last, y = Loop(, always, x) <body = g (int64 i, bool c, float[1, 1] v) => (c2, v2, row) {
        v2 = Add(v, v) row = Identity(v) c2 = Less(v2, limit) }>"""
    path = saved(tmp_path, "float[1, 1] x", nodes, always=True, limit=np.float32(100))
    assert "--dynamic y:0=MAX" in refusal(path)
    library = check(path, [np.float32([[1]])], [np.float32([[70]])], dynamic_shapes={"y": {0: Dim("n", max=7)}})
    with pytest.raises(rushlight.Error):
        library(np.float32([[0]]))


def test_a_loop_may_fill_a_sequence(tmp_path):
    nodes = """
        empty = SequenceEmpty()
        all = Loop(three, always, empty) <body = g (int64 i, bool c, seq(float) s) => (c2, s2) {
            c2 = Identity(c) row = Gather(x, i) s2 = SequenceInsert(s, row) }>
        y = ConcatFromSequence<axis=1, new_axis=1>(all)
    """
    check_traced(saved(tmp_path, "float[4, 2] x", nodes, three=3, always=True), [floats(4, 2)])


def test_functions_take_attributes(tmp_path):
    function = """<domain: "own", opset_import: ["": 21]>
        Leak <slope: float = 0.5> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"""
    check_traced(
        saved(tmp_path, "float[9] x", "y = own.Leak<slope=0.25>(x) y2 = own.Leak(x)", functions=function), [floats(9)]
    )


@pytest.mark.parametrize(
    ("name", "gates", "attrs"),
    [
        ("LSTM", 4, ""),
        ("LSTM", 4, ", clip=0.5, input_forget=1"),
        ("GRU", 3, ""),
        ("GRU", 3, ", linear_before_reset=1"),
        ("RNN", 1, ', activations=["LeakyRelu", "HardSigmoid"], activation_alpha=[0.1, 0.3], activation_beta=[0.4]'),
    ],
)
def test_recurrent_layers_follow_each_length(tmp_path, name, gates, attrs):
    outputs, rest = ("y, y2, y3", ", h, h, p") if name == "LSTM" else ("y, y2", ", h")
    nodes = f'{outputs} = {name}<hidden_size=4, direction="bidirectional"{attrs}>(x, w, r, b, lengths{rest})'
    shapes = {"w": (2, 4 * gates, 3), "r": (2, 4 * gates, 4), "b": (2, 8 * gates), "h": (2, 2, 4), "p": (2, 12)}
    path = saved(tmp_path, "float[n, 2, 3] x, int32[2] lengths", nodes, **{k: floats(*v) for k, v in shapes.items()})
    calls = ([floats(n, 2, 3), np.int32([n, other])] for n, other in ((4, 2), (1, 1), (6, 0)))
    (check_traced if attrs else check)(path, *calls, dynamic_shapes=LENGTH)


def test_classical_models(tmp_path):
    trees = """nodes_treeids=[0, 0, 0, 0, 0, 1, 1, 1], nodes_nodeids=[0, 1, 2, 3, 4, 0, 1, 2],
        nodes_modes=["BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "LEAF", "BRANCH_LT", "LEAF", "LEAF"],
        nodes_featureids=[0, 0, 1, 0, 0, 1, 0, 0], nodes_values=[0.0, 0.0, 0.5, 0.0, 0.0, -0.5, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 3, 0, 0, 1, 0, 0], nodes_falsenodeids=[2, 0, 4, 0, 0, 2, 0, 0],
        nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 0, 0, 0], KIND_treeids=[0, 0, 0, 1, 1],
        KIND_nodeids=[1, 3, 4, 1, 2], KIND_weights=[0.3, -0.7, 1.1, -0.9, 0.2]"""
    regressor, classifier = (trees.replace("KIND", each) for each in ("target", "class"))
    nodes = f"""
        y1 = ai.onnx.ml.TreeEnsembleRegressor<{regressor}, target_ids=[0, 1, 0, 1, 1], n_targets=2,
            base_values=[0.0, 2.0]>(x)
        y2, y3 = ai.onnx.ml.TreeEnsembleClassifier<{classifier}, class_ids=[0, 0, 0, 0, 0], classlabels_int64s=[0, 1],
            post_transform="LOGISTIC">(x)
        y4, y5 = ai.onnx.ml.TreeEnsembleClassifier<{classifier}, class_ids=[0, 1, 2, 1, 0],
            classlabels_int64s=[7, 8, 9], post_transform="SOFTMAX", base_values=[0.01, 0.02, 0.03]>(x)
        known = ai.onnx.ml.Imputer<imputed_value_floats=[1.0, 2.0], replaced_value_float=nan>(x)
        scaled = ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[0.5, 3.0]>(known)
        y6, scores = ai.onnx.ml.LinearClassifier<coefficients=[1.0, -1.0, -1.0, 1.0], intercepts=[0.1, 0.2],
            classlabels_ints=[4, 2], post_transform="LOGISTIC">(scaled)
        y8 = ai.onnx.ml.LabelEncoder<keys_int64s=[7, 9], values_floats=[0.5, 2.0], default_float=3.0>(y4)
        y7 = ai.onnx.ml.Normalizer<norm="L1">(scores)
    """
    (x := floats(40, 2))[::7, 0] = np.nan
    check(saved(tmp_path, "float[40, 2] x", nodes), [x])


def test_boxes(tmp_path):
    nodes = "y = NonMaxSuppression(boxes, scores, most, overlap, lowest)"
    numbers = {"most": ints(3), "overlap": np.float32([0.2]), "lowest": np.float32([0.1])}
    path = saved(tmp_path, "float[2, n, 4] boxes, float[2, 3, n] scores", nodes, **numbers)
    calls = ([floats(2, n, 4), floats(2, 3, n) - shift] for n, shift in ((5, 0), (6, -1), (1, 0), (4, 9)))
    check(path, *calls, dynamic_shapes=LENGTH)


def test_equal_votes_go_to_the_first_class(tmp_path):
    """Each of 100 trees is one leaf. Vector lanes would add the two classes' votes in different orders."""
    zeros, leaves = [0] * 100, ", ".join(['"LEAF"'] * 100)
    fixed = "".join(f"nodes_{each}={zeros}, " for each in ("nodeids", "featureids", "truenodeids", "falsenodeids"))
    attrs = f"{fixed} nodes_modes=[{leaves}], nodes_values={[0.0] * 100}, class_nodeids={zeros}"
    attrs += f", nodes_treeids={[*range(100)]}, class_treeids={[*range(100)]}, class_weights={[0.01] * 100}"
    votes = [np.random.default_rng(seed).permutation([0] * 40 + [1] * 40 + [2] * 20).tolist() for seed in range(8)]
    nodes = " ".join(
        f"y{at}, p{at} = ai.onnx.ml.TreeEnsembleClassifier<{attrs}, class_ids={each}, classlabels_int64s=[0, 1, 2]>(x)"
        for at, each in enumerate(votes)
    )
    library = check(saved(tmp_path, "float[1, 1] x", nodes), [floats(1, 1)])
    assert [each.item() for each in library(floats(1, 1)).values()] == [0] * 8
