"""The ES module, in Node."""

import json
import shutil

import pytest
import torch
import wasmtime
from checks import assert_close, require
from packages.web_tools import tool
from product.support import output_of
from targets.support import runnable, varied_inputs, varied_model, varied_program

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.model_file import SEAL_AT, SEAL_END
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.compiler import compile_object
from rushlight.toolchain.linker import link_wasm
from rushlight.toolchain.targets import TARGETS

FLAGS = []
RELAXED = list(
    wasmtime.wat2wasm(
        "(module (func (param v128) (result v128) (f32x4.relaxed_madd (local.get 0) (local.get 0) (local.get 0))))"
    )
)
SCRIPT = """
const [module, source, calls] = JSON.parse(process.argv[1]);
const model = await (await import(module)).load(...source);
const plain = ({ data, shape }) => [Array.from(data, Number), shape];
console.log(JSON.stringify(calls.map((inputs) => {
  try {
    return inputs ? model.forward(...inputs).map(plain) : model.reset();
  } catch (error) {
    return error.message;
  }
})));
"""
LOADING = """
import { readFileSync as read } from "node:fs";
import { runInNewContext } from "node:vm";
const precompiled = (path) => new WebAssembly.Module(read(path));
const flipped = (path, at) => ((bytes) => ((bytes[at < 0 ? bytes.length + at : at] ^= 4), bytes))(read(path));
const unaligned = (path) => Uint8Array.of(0, ...read(path)).subarray(1);
const [before, module, calls] = JSON.parse(process.argv[1]);
eval(before);
const { load } = await import(module), outcomes = [];
for (const call of calls) outcomes.push(await eval(`load(${call})`).then(() => "loaded", (error) => error.message));
console.log(JSON.stringify(outcomes));
"""
AS_A_BROWSER = "delete process.versions.node"  # so the module takes its own CRC-32, and reads no path


def assert_loads(module, expected, before=""):
    """`expected` has the arguments of each `load`, in the module's folder, with "loaded" or a part of its error."""
    job = json.dumps([before, module.as_uri(), list(expected)])
    found = json.loads(output_of(require("node"), "--input-type=module", "--eval", LOADING, job, folder=module.parent))
    outcomes = zip(expected.items(), found, strict=True)
    assert {call: outcome for (call, part), outcome in outcomes if part not in outcome} == {}


def tensor(x):
    return {"data": x.flatten().tolist(), "shape": list(x.shape)}


def answers(module, calls, *source):
    """For each call, its outputs or the message that it threw. A call of None resets."""
    job = json.dumps([module.as_uri(), list(map(str, source)), calls])
    found = json.loads(output_of(require("node"), *FLAGS, "--input-type=module", "--eval", SCRIPT, job))
    return [
        [torch.tensor(data).view(shape) for data, shape in each] if isinstance(each, list) else each for each in found
    ]


def assert_follows_the_model(module, *source):
    model, calls = varied_model(), [varied_inputs(count) for count in (2, 20, 9)]
    given = [list(map(tensor, each)) for each in calls]
    *found, _, after_reset = answers(module, [*given, None, given[0]], *source)
    assert_close(found, [model(*each) for each in calls])
    assert_close(after_reset, varied_model()(*calls[0]))


@pytest.mark.parametrize("embed_weights", [False, True])
def test_the_module_follows_the_model(built, embed_weights):
    assert_follows_the_model(built("wasm32", embed_weights=embed_weights) / "net.mjs")


@pytest.mark.parametrize("removed", ["net.wasm", "net-relaxed.wasm"])
def test_an_engine_with_relaxed_simd_takes_that_build_if_it_is_there(built, tmp_path, monkeypatch, removed):
    folder = shutil.copytree(built("wasm32"), tmp_path / "copy")
    (folder / removed).unlink()
    if "experimental-wasm-relaxed-simd" in output_of(require("node"), "--v8-options"):
        monkeypatch.setitem(globals(), "FLAGS", ["--experimental-wasm-relaxed-simd", "--no-liftoff"])
    if output_of("node", *FLAGS, "--print", f"WebAssembly.validate(new Uint8Array({RELAXED}))").strip() != "true":
        pytest.skip("this Node has no relaxed SIMD")
    assert_follows_the_model(folder / "net.mjs")


def test_the_first_int8_call_is_right_whatever_the_engine_makes_of_relaxed_simd(tmp_path, monkeypatch):
    if "experimental-wasm-relaxed-simd" in output_of(require("node"), "--v8-options"):
        monkeypatch.setitem(globals(), "FLAGS", ["--experimental-wasm-relaxed-simd"])
    x = torch.randn(5, 64)
    library = rushlight.build(torch.nn.Linear(64, 32), x, tmp_path, target=runnable("wasm32"), quantize="int8")
    assert_close(answers(tmp_path / "model.mjs", [[tensor(x)]])[0][0], library(x))


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    build_runtime(selection_of(roots_of(varied_program())), folder, TARGETS[runnable("wasm32")])
    rushlight.pack(varied_program(), runtime=folder, out=folder / "varied.model")
    return folder


def test_a_shared_runtime_runs_a_model_file(runtime):
    assert_follows_the_model(runtime / "rushlight.mjs", runtime / "varied.model")


def test_wrong_inputs_are_refused_by_name(built):
    x, ids = map(tensor, varied_inputs(3))
    refusals = {
        "takes 2 inputs, not 1": [x],
        'input "x" has a dynamic size': [x["data"], ids],
        'input "x" must have shape ["rows",12], rows from 2 to 20': list(map(tensor, varied_inputs(21))),
        'input "ids" must have shape': [x, tensor(torch.arange(4))],
        "has 35 values as [3,12]": [x | {"data": x["data"][1:]}, ids],
        "values that fit in int64": [x, ids | {"data": [0, 0.5, 1]}],
        "must be a flat array": [x | {"data": [[0] * 12] * 3}, ids],
        "index is out of range": [x, ids | {"data": [0, 7, 1]}],
    }
    found = answers(built("wasm32") / "net.mjs", list(refusals.values()))
    assert [(part, message) for part, message in zip(refusals, found, strict=True) if part not in message] == []


def test_a_precompiled_module_is_taken(built, runtime):
    modules = ["precompiled('%s')", "WebAssembly.compile(read('%s'))"]
    modules += ["runInNewContext('new WebAssembly.Module(bytes)', { bytes: read('%s') })"]
    assert_loads(built("wasm32") / "net.mjs", {f"{{ wasm: {each % 'net.wasm'} }}": "loaded" for each in modules})
    calls = [f"'varied.model', {{ wasm: {each % 'rushlight.wasm'} }}" for each in modules]
    assert_loads(runtime / "rushlight.mjs", dict.fromkeys(calls, "loaded"))


def test_a_module_with_no_url_takes_its_files_or_says_what_to_do(built, tmp_path):
    folder = shutil.copytree(built("wasm32"), tmp_path / "copy")
    module = folder / "net.mjs"
    module.write_text(module.read_text().replace("import.meta.url", "undefined"))
    expected = {
        "{ wasm: precompiled('net.wasm'), weights: read('net.weights') }": "loaded",
        "{ wasm: precompiled('net.wasm') }": "cannot load net.weights",
        "{ weights: read('net.weights') }": "Copy it beside the module",
        "{ wasm: {}, weights: read('net.weights') }": "a file is given as",
    }
    assert_loads(module, expected, "WebAssembly.compile = WebAssembly.validate = () => { throw new Error('no'); }")


@pytest.mark.apps
@pytest.mark.parametrize("platform", ["browser", "neutral", "node"])
def test_esbuild_bundles_a_module_that_finds_its_files_beside_it(built, runtime, tmp_path, platform):
    for module, source in ((built("wasm32") / "net.mjs", []), (runtime / "rushlight.mjs", [runtime / "varied.model"])):
        folder = shutil.copytree(module.parent, tmp_path / module.stem)
        options = ["--bundle", "--minify", "--format=esm", f"--platform={platform}", "--outfile=bundle.mjs"]
        tool("esbuild", module.name, *options, folder=folder)
        assert_follows_the_model(folder / "bundle.mjs", *source)


class Shortened(torch.nn.Module):
    """How much it leaves out is in the code alone, and in no weight or step."""

    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, x):
        return x[: -self.count].neg()


@pytest.mark.parametrize("embed_weights", [False, True])
def test_the_wasm_of_a_build_with_the_same_weights_is_refused(tmp_path, embed_weights):
    options = {"dynamic_shapes": ({0: torch.export.Dim("length", min=5, max=12)},), "embed_weights": embed_weights}
    own, other = tmp_path / "own", tmp_path / "other"
    for count, folder in enumerate((own, other), 1):
        rushlight.build(Shortened(count), torch.ones(8), folder, target=runnable("wasm32"), **options)
    assert read_manifest(own)["fingerprint"] == read_manifest(other)["fingerprint"]
    sources = ["'../other/model.wasm'", "precompiled('../other/model.wasm')", "read('../other/model.wasm')"]
    calls = [f"{{ wasm: {source}, verify: {verify} }}" for source in sources for verify in ("true", "false")]
    assert_loads(own / "model.mjs", {"": "loaded"} | dict.fromkeys(calls, "the .wasm is another build's"))
    shutil.copy(own / "model.mjs", other)
    assert_loads(other / "model.mjs", {"": "model.wasm is another build's"})


def test_a_runtime_refuses_another_wasm(built, runtime):
    other = json.dumps(str(built("wasm32") / "net.wasm"))
    calls = [f"'varied.model', {{ wasm: {source} }}" for source in (other, f"precompiled({other})")]
    assert_loads(runtime / "rushlight.mjs", dict.fromkeys(calls, "is another build's"))


@pytest.mark.parametrize("before", ["", AS_A_BROWSER])
def test_damaged_weights_are_refused(built, before):
    calls = {
        "read('net.weights')": "loaded",
        "unaligned('net.weights')": "loaded",
        "Buffer.concat([read('net.weights'), Buffer.of(1)])": "loaded",
        "read('net.weights').subarray(0, -1)": "cut short",
        "read('net.weights').subarray(0, 9)": "cut short",
        "flipped('net.weights', 30), verify: false": "another build's",
        "flipped('net.weights', 70), verify: false": "loaded",
    }
    calls |= {f"flipped('net.weights', {at})": "damaged" for at in (0, 50, *range(64, 80), -1)}
    expected = {f"{{ wasm: read('net.wasm'), weights: {call} }}": part for call, part in calls.items()}
    assert_loads(built("wasm32") / "net.mjs", expected, before)


def test_damaged_weights_inside_the_wasm_are_refused(built):
    folder = built("wasm32", embed_weights=True)
    at = (folder / "net.wasm").read_bytes().index((built("wasm32") / "net.weights").read_bytes()[64:128])
    expected = {
        f"{{ wasm: flipped('net.wasm', {at}) }}": "damaged",
        f"{{ wasm: flipped('net.wasm', {at}), verify: false }}": "loaded",
        "{ wasm: read('net.wasm').subarray(0, 500) }": "damaged",
    }
    assert_loads(folder / "net.mjs", expected)


@pytest.mark.parametrize("before", ["", AS_A_BROWSER])
def test_a_damaged_model_file_is_refused_and_one_with_no_seal_opens(runtime, before):
    calls = {f"flipped('varied.model', {at})": "model file" for at in (0, 17, 20, *range(SEAL_AT, SEAL_END), 200, -1)}
    calls |= {
        "unaligned('varied.model')": "loaded",
        "read('varied.model').subarray(0, -8)": "cut short",
        "read('varied.model').subarray(0, 70)": "model file is damaged",
        f"read('varied.model').fill(0, {SEAL_AT}, {SEAL_END})": "loaded",
    }
    expected = {f"{call}, {{ wasm: read('rushlight.wasm') }}": part for call, part in calls.items()}
    expected["flipped('varied.model', 200), { wasm: read('rushlight.wasm'), verify: false }"] = "loaded"
    assert_loads(runtime / "rushlight.mjs", expected, before)


@pytest.mark.parametrize(("body", "keeps_table"), [("call != 0", False), ("call ? call() : 0", True)])
def test_the_stamp_takes_the_place_of_a_table_that_nothing_uses(tmp_path, body, keeps_table):
    (tmp_path / "a.c").write_text(f"int run(int (*call)(void)) {{ return {body}; }}")
    compile_object(tmp_path, "a.c", "a.o", TARGETS["wasm32"])
    link_wasm(tmp_path / "a.o", "a.wasm", ["run"], may_import=False)
    wasmtime.Module.validate(wasmtime.Engine(), linked := (tmp_path / "a.wasm").read_bytes())
    assert (bytes([4, 5, 1, 0x70, 1, 1, 1]) in linked) == keeps_table
