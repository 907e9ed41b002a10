"""One seed gives one stream: on any target and thread count, and from each language."""

import json

import numpy as np
import pytest
import torch
from checks import assert_close, require
from product.support import output_of
from targets.support import runnable

import rushlight
from rushlight.runtime.build import build_runtime
from rushlight.runtime.selection.roots import roots_of, selection_of
from rushlight.toolchain.targets import TARGETS

SEED, COUNT = 0xFEDCBA9876543210, 50_000
X = np.zeros(1, np.float32)
IN_C = """
#include <stdio.h>
#include "model.h"
static char memory[model_MEMORY_BYTES];
static float x, uniform[50000], scaled[9], normal[99];
static int64_t words[3];
static model_context context;
static int show(void) {
    return model_forward(&context, &x, words, uniform, scaled, normal) || printf("%lld ", (long long)words[0]) < 0;
}
int main(void) {
    if (model_seed(&context, 1) != model_BAD_ARGUMENT || model_seed(NULL, 1) != model_BAD_ARGUMENT) return 1;
    if (model_init(&context, NULL, 0, memory, sizeof memory) || model_seed(&context, 0xFEDCBA9876543210)) return 1;
    if (show() || show() || model_reset(&context) || show()) return 1;
    return model_init(&context, NULL, 0, memory, sizeof memory) || show();
}
"""
IN_JAVASCRIPT = """
const [module, ...source] = process.argv.slice(1);
const model = await (await import(module)).load(...source), word = () => `${model.forward([0])[0].data[0]}`;
const after = (action) => (action(), word());
const words = [word(), after(() => model.seed(0xFEDCBA9876543210n)), word(), after(model.reset)];
words.push(after(() => model.seed(0)), after(model.seed));
try { model.seed(0.5); } catch (error) { words.push(error.message); }
console.log(JSON.stringify(words));
"""


def noisy(x):
    words = torch.randint(-(2**63), 2**63 - 1, (3,))
    return words, torch.rand(COUNT), torch.empty(9).uniform_(-0.3, 1.1), x + torch.randn(99)


def split_mix(state, place):
    word = (state + place * 0x9E3779B97F4A7C15) % 2**64
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


def first_word(seed, call=0):
    """Each call of `noisy` makes five draws."""
    word = split_mix(split_mix(split_mix(seed, 0), 5 * call + 1), 1)
    return word - 2**64 * (word >= 2**63)


@pytest.fixture(scope="module")
def program():
    return rushlight.trace(noisy, torch.zeros(1))


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    rushlight.build(program, out=(folder := tmp_path_factory.mktemp("noisy")), embed_weights=True)
    return folder


def assert_same_stream(library, folder):
    native = rushlight.load(folder)
    assert library(X)[0][0] == first_word(0)
    for step in (lambda each: each.seed(SEED), lambda each: None, lambda each: each.reset()):
        step(library), step(native)
        (*exact, normal), (*expected, expected_normal) = library(X), native(X)
        assert all(map(np.array_equal, exact, expected))
        assert_close(normal, expected_normal)
    assert exact[0][0] == first_word(SEED)


def assert_seeds_in_node(module, *source):
    printed = output_of(require("node"), "--input-type=module", "--eval", IN_JAVASCRIPT, module.as_uri(), *source)
    *words, fresh, complaint = json.loads(printed)
    assert [*map(int, words)] == [first_word(*each) for each in ((0,), (SEED,), (SEED, 1), (SEED,), (0,))]
    assert fresh not in words
    assert "whole number of 64 bits" in complaint


def test_threads_share_the_stream(folder):
    assert_same_stream(rushlight.load(folder, threads=3), folder)


def test_a_microcontroller_has_the_same_stream(program, folder):
    assert_same_stream(rushlight.build(program, target=runnable("cortex-m4")), folder)


def test_webassembly_has_the_same_stream(program, folder, tmp_path):
    assert_same_stream(rushlight.build(program, out=tmp_path, target=runnable("wasm32")), folder)
    assert_seeds_in_node(tmp_path / "model.mjs")
    assert "seed(seed?: number | bigint): void;" in (tmp_path / "model.d.mts").read_text()


def test_a_model_file_has_the_same_stream(program, folder, tmp_path):
    build_runtime(selection_of(roots_of(program)), tmp_path / "runtime", TARGETS[runnable("wasm32")])
    library = rushlight.pack(program, runtime=tmp_path / "runtime", out=tmp_path / "noisy.model")
    assert [*library.entries] == ["forward"]
    assert_same_stream(library, folder)
    assert_seeds_in_node(tmp_path / "runtime" / "rushlight.mjs", tmp_path / "noisy.model")


def test_seeding_in_c(folder, tmp_path):
    (tmp_path / "main.c").write_text(IN_C)
    output_of(require("cc"), "-Wall", "-Werror", "-I", folder, "main.c", folder / "libmodel.a", folder=tmp_path)
    words = [*map(int, output_of("./a.out", folder=tmp_path).split())]
    assert words == [first_word(SEED), first_word(SEED, 1), first_word(SEED), first_word(0)]


def test_seeding_in_python(folder):
    library, words = rushlight.load(folder), set()
    for _ in range(3):
        library.seed()
        words.add(library(X)[0][0])
    assert len(words) == 3
    for seed in (0.5, "1", 2**64):
        with pytest.raises(rushlight.Error, match="whole number of 64 bits"):
            library.seed(seed)


def test_seeding_on_the_command_line(cli, folder, tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert not cli("run", folder, tmp_path / "x.npy", "-o", tmp_path / "out.npz", "--seed", 7).status
    with np.load(tmp_path / "out.npz") as outputs:
        assert outputs["arr_0"][0] == first_word(7)
