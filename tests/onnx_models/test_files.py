"""ONNX files as a form of MODEL: their names, sizes and examples, and those that are refused."""

import numpy as np
import onnx
import pytest
import torch
from checks import assert_close
from onnx_models.support import check, check_traced, expected, floats, ints, model_of, saved
from product.support import refusal
from torch.export import Dim

import rushlight
from rushlight.capture.onnx.node import RULES
from rushlight.errors import Note

pytestmark = pytest.mark.filterwarnings("error::rushlight.errors.Note")


@pytest.fixture
def layers(tmp_path):
    nodes = """
        ["/encoder/layer.0/MatMul"] a = MatMul(x, w)
        ["/encoder/layer.0/act/Relu"] b = Relu(a)
        ["/head/Mul"] "z/*:0" = Mul(b, "a mask")
        ["/head/ReduceSum"] best = ReduceSum(b)
    """
    inputs = 'float[batch, length, 20] x, float[batch, length, 1] "a mask"'
    return saved(tmp_path, inputs, nodes, '"z/*:0", best', w=floats(20, 24))


def test_every_command_takes_one(layers, tmp_path, cli):
    sizes, folder = ["--shape", "x=2x5x20", "--dynamic", "length=9"], tmp_path / "built"
    built = cli("build", layers, "-o", folder, *sizes)
    assert "against ONNX Runtime" in built.out and "length from 1 to 9" in built.out
    x, mask = floats(2, 7, 20), floats(2, 7, 1)
    outputs = rushlight.load(folder)(x, **{"a mask": mask})
    assert list(outputs) == ["z/*:0", "best"]
    assert_close(list(outputs.values()), expected(layers, [x, mask]))
    assert "encoder.layer.0" in cli("bench", folder).out
    assert "encoder.layer.0.act.forward" in cli("show", layers, *sizes).out
    assert cli("show", layers, *sizes, "--html", tmp_path / "page.html").status == 0

    np.savez(inputs := tmp_path / "inputs.npz", **{"a mask": mask.astype(float), "x": x})
    assert cli("ops", layers, "--inputs", inputs, "-o", tmp_path / "ops.yaml").status == 0
    assert "aten::linear" in (tmp_path / "ops.yaml").read_text()
    assert cli("runtime", layers, "--inputs", inputs, "-o", tmp_path / "runtime").status == 0
    assert cli("pack", layers, "--inputs", inputs, "--runtime", tmp_path / "runtime", "-o", tmp_path / "m").status == 0


def test_its_program_is_an_ordinary_one(layers):
    inputs = torch.randn(2, 3, 20), torch.randn(2, 3, 1)
    program = rushlight.trace(layers, inputs, [{1: 2 * Dim("pairs", max=4) + 1}, None])
    assert list(program.weights) == ["encoder.layer.0.w"]
    for other in (rushlight.parse(str(program), program.weights), program.flatten().to_fx()):
        assert_close(other(*inputs), program(*inputs))


def test_an_open_size_is_refused_with_its_flag(layers, tmp_path, cli):
    for flags, message in {
        "": "axis 1 of x (length): --dynamic x:1=MAX",
        "--dynamic x:1=8": "axis 0 of x (batch): --dynamic x:0=MAX",
        "--shape x=1x2x3": "is batchxlengthx20 in the file",
        "--shape q=1": "no such input",
        "--dynamic x:2=8": "the file fixes that axis",
        "--dynamic lenght=8": "It has batch, length",
        "--shape x=1x9x20 --dynamic 1=8": "out of that range",
        "--inputs none.npz": "cannot read none.npz",
    }.items():
        cli("show", layers, *flags.split()).assert_failed(message)


def test_a_size_from_the_data_is_bounded_by_an_output(tmp_path, cli):
    nodes = "s = ReduceSum<keepdims=0>(x) n = Cast<to=7>(s) r = Range(zero, n, one) y = Concat<axis=0>(r, r)"
    path = saved(tmp_path, "float[2, 2] x", nodes, zero=0, one=1)
    assert "--dynamic y:0=MAX" in refusal(path)
    calls = [[np.full((2, 2), each, np.float32)] for each in (1, 2.5, 0)]
    library = check(path, *calls, dynamic_shapes={"y": [Dim("count", max=21)]})
    with pytest.raises(rushlight.Error):
        library(np.full((2, 2), 2.75, np.float32))


def test_an_input_that_sets_a_shape_is_frozen_or_bounded(tmp_path):
    path = saved(tmp_path, "float[6] x, int64[1] n", "y = Tile(x, n)")
    assert "give them with --inputs" in refusal(path)
    with pytest.warns(Note, match=r"'n' sets a shape or an axis, so it is fixed at \[2\]"):
        library = check(path, [x := floats(6), ints(2)])
    with pytest.raises(rushlight.Error):
        library(x, ints(3))
    check(path, [x, ints(2)], [x, ints(3)], [x, ints(0)], dynamic_shapes={"n": Dim("n", max=3)})


def test_unsupported_operators_are_listed_at_once(tmp_path):
    nodes = '["first"] a = own.Mystery(x) b = StringNormalizer(a) ["last"] y = own.Mystery(b)'
    message = refusal(saved(tmp_path, "float[2] x", nodes))
    assert "own.Mystery, in 'first', 'last'" in message and "StringNormalizer, in 'b'" in message


def test_a_wrong_rule_is_caught_at_its_node(layers, monkeypatch):
    monkeypatch.setitem(RULES, "Relu", RULES["Abs"])
    message = refusal(layers, [floats(1, 2, 20), floats(1, 2, 1)])
    assert "does not match ONNX Runtime" in message and "Relu node '/encoder/layer.0/act/Relu'" in message


def nested(depth):
    if not depth:
        return "y0 = Neg(x)"
    branches = f"then_branch = g () => (y{depth - 1}) {{ {nested(depth - 1)} }}, else_branch = g () => (x) {{}}"
    return f"y{depth} = If(c) <{branches}>"


FUNCTION = '<domain: "own", opset_import: ["": 21, "own": 1]> '
TRIPLING = "".join(
    f"{FUNCTION} F{n} (x) => (y) {{ a = own.F{n + 1}(x) b = own.F{n + 1}(a) y = own.F{n + 1}(b) }}" for n in range(15)
)


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ("a = Add(x, y) y = Neg(a)", {}, "has a cycle"),
        ("y = Neg(missing)", {}, "nothing in the file gives the tensor 'missing'"),
        (nested(17), {"outputs": "y17"}, "nest more than 16 deep"),
        ("y = own.F(x)", {"functions": f"{FUNCTION} F (x) => (y) {{ y = own.F(x) }}"}, "call themselves"),
        ("y = own.F0(x)", {"functions": f"{TRIPLING} {FUNCTION} F15 (x) => (y) {{ y = Neg(x) }}"}, "200,000 nodes"),
        ("y = Neg(x)", {"opset": 999}, "upgrade"),
        ('["odd"] y = Softmax<axis=3>(x)', {}, "the Softmax node 'odd' cannot be compiled: f32[2] has no axis 3"),
        ("y = Neg<novel=1>(x)", {}, "novel"),
        ("y = Add(x, w)", {"w": np.zeros(3, np.float32)}, "must have size"),
        ("y = SequenceConstruct(x)", {}, "output 'y' is no plain tensor"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_faulty_graph_is_refused(tmp_path, nodes, options, message):
    assert message in refusal(saved(tmp_path, "float[2] x, bool c", nodes, **options))


def test_a_cut_or_foreign_file_is_refused(layers):
    whole = layers.read_bytes()
    for length in [*range(1, 40), *range(40, len(whole) - 60, 97)]:
        layers.write_bytes(whole[:length])
        assert "cut short" in refusal(layers)
    for contents, message in {b"": "empty", b"<html>": "no ONNX file", b"version https://git-lfs": "LFS"}.items():
        layers.write_bytes(contents)
        assert message in refusal(layers)


def test_it_is_known_under_any_name(layers):
    check_traced(layers.rename(layers.with_name("model.bin")), [floats(1, 2, 20), floats(1, 2, 1)])


def test_external_weights_stay_in_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model, inputs = model_of("float[2, 30] x", "y = MatMul(x, w)", w=floats(30, 40)), [floats(2, 30)]
    onnx.save_model(model, path := folder / "net.ONNX", "protobuf", save_as_external_data=True, location="w.bin")
    wanted = check_traced(path, inputs)(*inputs)

    (links := tmp_path / "snapshot").mkdir()  # as in a model hub's cache
    for name in ("net.ONNX", "w.bin"):
        (links / name).symlink_to(folder / name)
    assert_close(rushlight.trace(links / "net.ONNX")(*inputs), wanted)

    (tmp_path / "outside").write_bytes((folder / "w.bin").read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "cut").write_bytes(b"0" * 100)
    places = dict.fromkeys(["../outside", str(tmp_path / "outside"), "link"], "outside the model's folder")
    for location, message in (places | {"gone": "missing", "cut": "cut short", ".": "missing"}).items():
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        assert message in refusal(path)


def test_older_unsorted_and_narrow_files_build(tmp_path):
    x = floats(2, 3, 4)
    check_traced(
        saved(tmp_path, "float[2, 3, 4] x", "y = Softmax(a) a = Clip<min=0.0>(x)", "float[2, 3, 4] y", opset=9), [x]
    )
    path = saved(
        tmp_path, "float16[2, 3, 4] x", "a = Cast<to=10>(x) y = Mul(a, w)", w=(w := floats(4).astype(np.float16))
    )
    with pytest.warns(Note, match="float16"):
        assert_close(rushlight.build(path)(x)["y"], x * w)


def test_noise_is_seeded_and_checked(tmp_path):
    nodes = """
        y1 = RandomNormalLike<mean=5.0, scale=2.0>(x) y2 = RandomUniform<shape=[3], low=1.0, high=2.0>()
        p = Sigmoid(x) y3 = Bernoulli(p) y4 = Multinomial<sample_size=2000>(w)
    """
    chances = np.array([[0.1, 0, 0.9]], np.float32)
    with np.errstate(divide="ignore"):
        path = saved(tmp_path, "float[n] x", nodes, w=np.log(chances))
    library = rushlight.build(path, dynamic_shapes=[[Dim("n", max=2000)]])
    library.seed(3)
    first, second = (library(np.full(2000, -1, np.float32)) for _ in range(2))
    assert [first["y1"].mean(), first["y1"].std(), first["y3"].mean()] == pytest.approx([5, 2, 0.269], rel=0.1)
    assert np.bincount(first["y4"][0]) / 2000 == pytest.approx(chances[0], abs=0.03)
    assert (first["y2"] != second["y2"]).all() and (abs(first["y2"] - 1.5) <= 0.5).all()
    library.seed(3)
    assert_close(library(np.full(2000, -1, np.float32)), first)
