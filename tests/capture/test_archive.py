import collections
import contextlib
import dataclasses
import io
import json
import pickle
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from checks import assert_close
from torch import nn
from torch._export.serde.serialize import SerializeError
from torch.export import Dim
from torch.utils import _pytree as pytree
from transformers.modeling_outputs import BaseModelOutput

import rushlight
from rushlight.capture.sources import open_source
from rushlight.errors import Error

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:No complete")

GRAPH = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"
CONSTANTS = "data/constants/model_constants_config.json"
EXAMPLES = "data/sample_inputs/model.pt"

Pair = collections.namedtuple("Pair", ["left", "right"])
pytree._register_namedtuple(Pair, serialized_type_name="archive_test.Pair")


@dataclasses.dataclass
class Box:
    item: torch.Tensor


torch.export.register_dataclass(Box, serialized_type_name="archive_test.Box")


@torch.library.custom_op("archive_test::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


double.register_fake(torch.empty_like)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Everything(nn.Module):
    """Has one of each thing that an archive stores."""

    def __init__(self):
        super().__init__()
        self.first, self.tied = nn.Linear(3, 3), nn.Linear(3, 3)
        self.tied.weight = self.first.weight
        self.strided = nn.Parameter(torch.randn(4, 6)[1:, ::2].t())
        self.empty = nn.Parameter(torch.zeros(0, 3))
        self.register_buffer("scratch", torch.arange(3), persistent=False)
        self.register_buffer("scalar", torch.tensor(True))
        self.constant = torch.randn(3)

    def forward(self, x, nested, mode, *, scale):
        x = self.tied(self.first(torch.cat([x, self.empty]))) @ self.strided + self.scratch * self.scalar
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x + self.constant,))
        return {mode: x * scale + nested["key"][0]}


class Touch:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def entries_of(program):
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    with zipfile.ZipFile(buffer) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def write(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(f"root/{name}", data)
    return path


def saved(value, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer, **options)
    return buffer.getvalue()


@contextlib.contextmanager
def editing(entries, name):
    document = json.loads(entries[name])
    yield document
    entries[name] = json.dumps(document).encode()


def replace(entries, old, new):
    """Replaces a whole string wherever the archive's JSON has it."""
    assert json.dumps(old).encode() in entries[GRAPH]
    for name in (GRAPH, WEIGHTS, CONSTANTS):
        entries[name] = entries[name].replace(json.dumps(old).encode(), json.dumps(new).encode())


def run(source):
    return source.model.run_decompositions({}).module()(*source.args, **source.kwargs)


def round_trip(tmp_path, model, *args, **options):
    torch.export.save(torch.export.export(model, args, **options), tmp_path / "model.pt2")
    return open_source(tmp_path / "model.pt2")


@pytest.fixture(scope="module")
def everything():
    model, args = Everything(), (torch.randn(4, 3), {"key": [torch.randn(3)]}, "fast")
    shapes = {"x": {0: Dim("rows", max=9)}, "nested": {"key": [None]}, "mode": None, "scale": None}
    return model, entries_of(torch.export.export(model, args, {"scale": torch.randn(3)}, dynamic_shapes=shapes))


@pytest.fixture
def entries(everything):
    return dict(everything[1])


@pytest.fixture
def marker(tmp_path, monkeypatch):
    """The file that every payload would make. No test may end with it there."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "ran"
    assert not (tmp_path / "ran").exists()


# Makes the file `ran`, with no quote or dot for an escape or a split to spoil.
PAYLOAD = "open(chr(114)+chr(97)+chr(110),chr(119))"


def test_everything_loads_under_any_suffix(tmp_path, everything):
    model, entries = everything
    source = open_source(write(tmp_path / "a b:é.bin", entries))
    weights = source.model.state_dict
    assert weights["first.weight"].data_ptr() == weights["tied.weight"].data_ptr()
    assert [bounds.upper for bounds in source.model.range_constraints.values()] == [9]
    assert any("self.tied(" in (node.stack_trace or "") for node in source.model.graph.nodes)
    torch.testing.assert_close(run(source), model(*source.args, **source.kwargs))


@pytest.mark.parametrize("release", ["2.9.1", "2.13.0", "2.14.1"])
def test_an_archive_from_another_release_builds(release):
    """Each is the fixture `everything` as that release saved it, without its stack traces."""
    path = Path(__file__).parent / "archives" / f"torch-{release}.pt2"
    library, model = rushlight.build(path), Everything()
    model.load_state_dict(open_source(path).model.state_dict)
    model.constant = open_source(path).model.constants["constant"]
    for rows in (1, 4, 9):
        args, scale = (torch.randn(rows, 3), {"key": [torch.randn(3)]}, "fast"), torch.randn(3)
        assert_close(library(*args, scale=scale), model(*args, scale=scale))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"major": 8', b'"major": 99', "its schema"),
        (b"aten.linear.default", b"aten.novelty.default", "not registered"),
        (b'"as_graph"', b'"as_novelty"', "kind of Argument that this torch lacks: 'as_novelty'"),
        (b'"graph_module"', b'"novelty"', "malformed"),
    ],
)
def test_an_unreadable_archive_names_the_release_that_wrote_it(tmp_path, entries, old, new, message):
    replace(entries, str(torch.__version__), "7.1.0+cu990")
    entries[GRAPH] = entries[GRAPH].replace(old, new)
    with pytest.raises(Error, match=rf"{message}.*\nIt was written by torch 7\.1\.0\+cu990, and this is torch 2"):
        open_source(write(tmp_path / "model.pt2", entries))


def test_an_archive_of_the_pickled_format_names_its_release(tmp_path):
    entries = {"serialized_exported_program.json": b'{"torch_version": "2.6.0"}'}
    with pytest.raises(Error, match=r"older PyTorch.*\nIt was written by torch 2\.6\.0"):
        open_source(write(tmp_path / "model.pt2", entries))


def without_gradients(x):
    with torch.no_grad():
        return x.exp()


def halve_rows(x):
    return x[: x.shape[0] // 2].reshape(-1) * (x.shape[0] / 3) + torch.sym_max(x.shape[0], 5)


@pytest.mark.parametrize(
    "function",
    [
        double,
        without_gradients,
        halve_rows,
        lambda x: x[x > 0],
        lambda x: x.clamp(max=float("inf")).split(2, dim=1),
        lambda x: torch.einsum("ab,cb->ac", x, x),
        lambda x: torch.vmap(torch.sum)(x),
    ],
)
def test_operators_and_sizes_load(tmp_path, function):
    try:
        source = round_trip(tmp_path, Function(function), torch.randn(8, 4), dynamic_shapes=[{0: Dim.AUTO}])
    except SerializeError as error:
        if "lazy_load_decompositions" not in str(error):
            raise
        pytest.skip("this release of PyTorch cannot save a graph with vmap")
    torch.testing.assert_close(run(source), function(*source.args))


def test_odd_module_names_load(tmp_path):
    names = ["0", "a b", "*/", "it's", 'say "hi"', "back\\", "größe", "\N{MICRO SIGN}", "graph"]
    layers = nn.Sequential(collections.OrderedDict((name, nn.Linear(2, 2)) for name in names))
    source = round_trip(tmp_path, nn.Sequential(layers), torch.randn(2))
    torch.testing.assert_close(run(source), layers(*source.args))
    calls = [node for node in source.model.graph.nodes if node.op == "call_function"]
    assert [list(node.meta["nn_module_stack"].values())[-1][0] for node in calls] == [f"0.{name}" for name in names]


def test_containers_keep_their_types_if_known_and_their_names_if_not(tmp_path):
    model = Function(lambda x: (Pair(x.right.item, -x.left), BaseModelOutput(last_hidden_state=x.left + 1)))
    entries = entries_of(torch.export.export(model, (Pair(torch.ones(1), Box(torch.zeros(1))),)))
    assert [type(output) for output in run(open_source(write(tmp_path / "a.pt2", entries)))] == [Pair, BaseModelOutput]

    entries[GRAPH] = entries[GRAPH].replace(b"archive_test.", b"unknown.").replace(b"transformers.", b"unknown.")
    source = open_source(write(tmp_path / "b.pt2", entries))
    pair, output = run(source)
    assert source.args[0].right == {"item": 0}
    assert (pair.left, pair.right) == (0, -1)
    assert type(output) is dict and output == {"last_hidden_state": 2}


def test_an_archive_without_examples_loads(tmp_path, entries):
    source = open_source(write(tmp_path / "model.pt2", entries | {EXAMPLES: b""}))
    assert (source.args, source.kwargs) == (None, {})


def test_a_gpu_archive_loads_on_the_cpu(tmp_path, entries):
    replace(entries, "cpu", "cuda")
    assert run(open_source(write(tmp_path / "model.pt2", entries)))["fast"].is_cpu


def test_an_unregistered_operator_is_named(tmp_path, entries):
    replace(entries, "torch.ops.aten.linear.default", "torch.ops.mine.fancy.default")
    with pytest.raises(Error, match=r"mine::fancy.*not registered"):
        open_source(write(tmp_path / "model.pt2", entries))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x", f"x={PAYLOAD}"),
        ("x", "self"),
        ("linear", f"{PAYLOAD};linear"),
        ("scale", f"scale={PAYLOAD}"),
        ("fast", f"'+str({PAYLOAD})+'"),
        ("true_graph_0", f'a" if {PAYLOAD} else "'),
        ("true_graph_0", "to_folder"),
        ("first.bias", "forward.__globals__"),
        ("first.bias", "graph.owning_module.to_folder"),
        ("first.bias", "first.weight.numpy"),
        ("torch.ops.aten.linear.default", "torch.os.system"),
        ("torch.ops.aten.linear.default", "_operator.methodcaller"),
        ("torch.ops.aten.linear.default", "torch.ops.aten.save.default"),
        ("torch.ops.aten.linear.default", "torch.ops.aten.from_file.default"),
        ("torch.ops.higher_order.cond", "torch.ops.higher_order.flat_apply"),
    ],
)
def test_code_in_a_name_is_refused(marker, entries, old, new):
    replace(entries, old, new)
    with pytest.raises(Error, match="could run as code"):
        open_source(write(Path("model.pt2"), entries))


@pytest.mark.parametrize(
    "size", [PAYLOAD, f"Max('{PAYLOAD}', 1)", f"Symbol('s0', real={PAYLOAD})", f"Symbol('{PAYLOAD}')", "s0.func", "("]
)
def test_code_in_a_size_is_refused(marker, entries, size):
    with editing(entries, GRAPH) as program:
        program["graph_module"]["graph"]["tensor_values"]["x"]["sizes"][0]["as_expr"]["expr_str"] = size
    with pytest.raises(Error, match="could run as code"):
        open_source(write(Path("model.pt2"), entries))


@pytest.mark.parametrize("key", ["key", "scale"])
def test_code_in_an_input_key_is_refused(marker, entries, key):
    with editing(entries, GRAPH) as program:
        signature = program["graph_module"]["module_call_graph"][0]["signature"]
        signature["in_spec"] = signature["in_spec"].replace(key, f"'+str({PAYLOAD})+'")
    with pytest.raises(Error, match="could run as code"):
        open_source(write(Path("model.pt2"), entries))


def test_a_string_cannot_pass_for_a_number(marker, entries):
    with editing(entries, GRAPH) as program:
        program["range_constraints"] = {"s0": {"min_val": PAYLOAD, "max_val": None}}
    with pytest.raises(Error, match="expected int"):
        open_source(write(Path("model.pt2"), entries))


def test_guards_metadata_weight_names_and_machine_code_stay_inert(marker, entries):
    replace(entries, "first.bias", f'bias" if {PAYLOAD} else "')
    with editing(entries, GRAPH) as program:
        program["guards_code"] = [PAYLOAD]
        for node in program["graph_module"]["graph"]["nodes"]:
            node["metadata"]["stack_trace"] = f'File "a", line 1, in b\n"""\n{PAYLOAD}\n'
            node["metadata"]["source_fn_stack"] = "system,torch.os.system"
    entries["data/aotinductor/model/model.so"] = b"not a library"
    source = open_source(write(Path("model.pt2"), entries))
    source.model.module()(*source.args, **source.kwargs)
    assert run(source)["fast"].shape == (4, 3)
    assert not any("source_fn_stack" in node.meta for node in source.model.graph.nodes)


@pytest.mark.parametrize(
    ("kind", "context"),
    [
        ("builtins.dict", json.dumps([{"__enum__": True, "fqn": "planted:Kind", "name": "fast"}])),
        ("planted.Output", json.dumps(["fast"])),
        (
            "collections.defaultdict",
            {"default_factory_module": "planted", "default_factory_name": "make", "dict_context": ["fast"]},
        ),
    ],
)
def test_a_container_imports_nothing(marker, monkeypatch, entries, kind, context):
    Path("planted.py").write_text(PAYLOAD)
    monkeypatch.syspath_prepend(marker.parent)
    with editing(entries, GRAPH) as program:
        signature = program["graph_module"]["module_call_graph"][0]["signature"]
        protocol, tree = json.loads(signature["out_spec"])
        signature["out_spec"] = json.dumps([protocol, tree | {"type": kind, "context": context}])
    assert list(run(open_source(write(Path("model.pt2"), entries)))) == ["fast"]


@pytest.mark.parametrize("name", [EXAMPLES, "data/weights/model.pt", "data/constants/model.pt"])
@pytest.mark.parametrize("dump", [saved, pickle.dumps])
def test_a_pickled_entry_is_refused(marker, entries, name, dump):
    entries[name] = dump(((Touch(marker),), {}))
    with pytest.raises(Error, match="pickl"):
        open_source(write(Path("model.pt2"), entries))


@pytest.mark.parametrize(
    ("index", "file"),
    [(WEIGHTS, "weight_9"), (CONSTANTS, "tensor_9"), (CONSTANTS, "custom_obj_0"), (CONSTANTS, "opaque_obj_0")],
)
def test_a_pickled_weight_is_refused(marker, entries, index, file):
    entries[f"{index.rpartition('/')[0]}/{file}"] = pickle.dumps(Touch(marker))
    with editing(entries, index) as payloads:
        payloads["config"]["extra"] = {"path_name": file, "is_param": False, "use_pickle": True, "tensor_meta": None}
    with pytest.raises(Error, match="'extra' is a pickled object"):
        open_source(write(Path("model.pt2"), entries))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("storage_offset", {"as_int": 1}, "reaches outside"),
        ("storage_offset", {"as_int": -1}, "reaches outside"),
        ("strides", [{"as_int": 2**62}], "reaches outside"),
        ("sizes", [{"as_int": 2}], "another shape"),
    ],
)
def test_a_weight_must_fit_its_bytes_and_the_graph(tmp_path, entries, field, value, message):
    with editing(entries, WEIGHTS) as payloads:
        payloads["config"]["first.bias"]["tensor_meta"][field] = value
    with pytest.raises(Error, match=message):
        open_source(write(tmp_path / "model.pt2", entries))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({GRAPH: b"{"}, "malformed"),
        ({WEIGHTS: None}, "malformed"),
        ({"data/weights/weight_0": b""}, "without data"),
        ({"archive_version": b"9"}, "Export it again"),
        ({"byteorder": b"middle"}, "byte order"),
        ({GRAPH: None}, "no exported program"),
        ({GRAPH: None, "models/a.json": b"", "models/b.json": b""}, r"several programs \(a, b\)"),
        ({GRAPH: None, "data/aotinductor/model/model.so": b""}, "AOTInductor"),
        ({"archive_format": None}, "not a .pt2"),
    ],
)
def test_an_incomplete_archive_is_refused(tmp_path, entries, changes, message):
    kept = {name: data for name, data in (entries | changes).items() if data is not None}
    with pytest.raises(Error, match=message):
        open_source(write(tmp_path / "model.pt2", kept))


def test_a_cut_corrupt_or_ambiguous_archive_is_refused(tmp_path, entries):
    path = write(tmp_path / "model.pt2", entries)
    whole, weight = path.read_bytes(), entries["data/weights/weight_0"]
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr(f"root/{GRAPH}", b"{}")
    damaged = {
        "two entries": path.read_bytes(),
        "cut short": whole[:-30],
        "checksum": whole.replace(weight, weight[::-1]),
    }
    for message, data in damaged.items():
        path.write_bytes(data)
        with pytest.raises(Error, match=message):
            open_source(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda layer: torch.jit.trace(layer, torch.ones(2)).save_to_buffer(), "TorchScript"),
        (lambda layer: saved(layer.state_dict()), "state dict"),
        (lambda layer: saved(layer.state_dict(), _use_new_zipfile_serialization=False), "state dict"),
        (lambda layer: safetensors.torch.save(layer.state_dict()), r"state dict \(a safetensors"),
        (saved, "whole pickled module"),
        (pickle.dumps, "whole pickled module"),
        (lambda _: saved(Touch(Path("ran"))), "a pickle"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (lambda _: b"hello", "not a .pt2"),
        (lambda _: b"", "empty"),
    ],
)
def test_other_files_are_recognized(marker, make, message):
    Path("model.pt2").write_bytes(make(nn.Linear(2, 2)))
    with pytest.raises(Error, match=message):
        open_source("model.pt2")
