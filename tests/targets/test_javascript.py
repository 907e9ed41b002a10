"""The ES module, in Node."""

import json
import shutil

import pytest
import torch
import wasmtime
from checks import assert_close, require
from product.support import output_of
from targets.support import runnable, varied_inputs, varied_model, varied_program

import rushlight
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.roots import roots_of, selection_of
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


def test_a_shared_runtime_runs_a_model_file(tmp_path):
    build_runtime(selection_of(roots_of(varied_program())), tmp_path, TARGETS[runnable("wasm32")])
    rushlight.pack(varied_program(), runtime=tmp_path, out=tmp_path / "varied.model")
    assert_follows_the_model(tmp_path / "rushlight.mjs", tmp_path / "varied.model")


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
