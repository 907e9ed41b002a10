"""Buffers that last between calls, and entry points that share them."""

import copy
import json
import subprocess

import pytest
import torch
import torch.nn.functional as F
from checks import assert_close
from torch import nn
from torch.export import Dim

import rushlight

X = torch.randn(2, 3, generator=torch.Generator().manual_seed(0))


class Stateful(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step
        self.register_buffer("a", torch.randn(2, 3))
        self.register_buffer("b", torch.zeros(2, 3), persistent=False)
        self.register_buffer("count", torch.tensor(1))
        self.plain = torch.ones(3)
        self.inner = nn.Module()
        self.inner.register_buffer("tied", self.a)

    def forward(self, x):
        return self.step(self, x)


def accumulate(self, x):
    self.count += 1
    return self.b.add_(x) / self.count


def reassign(self, x):
    old, self.b = self.b, self.b * 0.5 + x
    return old


def swap(self, x):
    old = self.a.clone()
    self.a.copy_(self.b.flip(0) + x)
    self.b.copy_(old)
    return old, self.inner.tied + 1


def ring(self, x):
    before = self.a.sum(0)
    self.a[(self.count % 2).reshape(1)] = x[0] * self.count
    self.count.add_(1)
    return before, self.a.clone()


def shift(self, x):
    self.b.copy_(torch.cat([self.b[1:], x[:1] + self.plain.mul_(2)]))
    return self.b.sum(0)


@pytest.mark.parametrize("step", [accumulate, reassign, swap, ring, shift])
def test_state_lasts_and_resets(step):
    model = Stateful(step)
    before = copy.deepcopy(model)
    program = rushlight.trace(model, X)
    parsed = rushlight.parse(str(program), model.state_dict())
    for runner in (rushlight.build(program), parsed):
        for _ in range(2):
            eager = copy.deepcopy(before)
            for x in (X, X + 1, -X):
                assert_close(runner(x), eager(x))
            runner.reset()
    assert_close([*model.buffers(), model.plain], [*before.buffers(), before.plain])


def test_state_in_an_archive(tmp_path):
    model = Stateful(accumulate)
    torch.export.save(torch.export.export(model, (X,)), tmp_path / "model.pt2")
    library = rushlight.build(tmp_path / "model.pt2")
    assert_close([library(X), library(X)], [model(X), model(X)])


class Decoder(nn.Module):
    """Grouped-query attention over one cache for keys and values."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8 * 20)
        self.register_buffer("cache", torch.zeros(2, 2, 300, 20))
        self.register_buffer("length", torch.tensor(0))

    def prefill(self, x):
        places = self.length + torch.arange(x.shape[0])
        self.length += x.shape[0]
        q, k, v = self.project(x).unflatten(1, (8, 20)).transpose(0, 1).split([4, 2, 2])
        self.cache[0, :, places] = k
        self.cache[1].index_copy_(1, places, v)
        keys, values = (each[:, None].expand(2, 2, 300, 20).reshape(4, 300, 20) for each in self.cache)
        return F.scaled_dot_product_attention(q, keys, values, torch.arange(300) <= places[:, None])

    def decode(self, token):
        return self.prefill(token[None])

    def rewind(self, steps):
        self.length -= steps


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    model, folder = Decoder().eval(), tmp_path_factory.mktemp("decoder")
    entries = {"prefill": torch.randn(5, 8), "decode": torch.randn(8), "rewind": {"steps": torch.tensor(1)}}
    rushlight.build(model, out=folder, entries=entries, dynamic_shapes={"prefill": [{0: Dim("length", max=200)}]})
    return model, folder


def test_entries_share_state(decoder):
    model, library = copy.deepcopy(decoder[0]), rushlight.load(decoder[1])
    calls = [("prefill", torch.randn(140, 8)), ("decode", torch.randn(8)), ("rewind", torch.tensor(3))]
    for entry, x in [*calls, ("prefill", torch.randn(2, 8)), ("decode", torch.randn(8))]:
        found, expected = library.entries[entry](x), getattr(model, entry)(x)
        assert_close([] if found is None else found, [] if expected is None else expected)
    with pytest.raises(rushlight.Error, match="choose from prefill, decode, rewind"):
        library(X)


def test_a_full_cache_is_an_error(decoder):
    library = rushlight.load(decoder[1])
    library.entries["prefill"](torch.randn(200, 8))
    with pytest.raises(rushlight.Error, match="out of range"):
        library.entries["prefill"](torch.randn(101, 8))


def test_the_cache_and_its_heads_are_never_copied_and_weights_are_stored_once(tmp_path, decoder):
    model = decoder[0]
    rushlight.build(model, out=tmp_path, entries={"decode": torch.randn(8)})
    alone, together = (json.loads((each / "manifest.json").read_bytes()) for each in (tmp_path, decoder[1]))
    assert alone["memory_bytes"] - alone["state_bytes"] < model.cache[0, 0].nbytes
    assert together["weights_bytes"] < alone["weights_bytes"] + model.project.weight.nbytes


def test_contexts_in_c_have_state_of_their_own(tmp_path):
    rushlight.build(Stateful(accumulate), X, out=tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "model.h"
        static _Alignas(64) char weights[model_WEIGHTS_BYTES], memory[2][model_MEMORY_BYTES];
        static void step(model_context *context) {
            float x[6] = {12}, y[6];
            printf("%g ", model_forward(context, x, y) ? -1 : y[0]);
        }
        int main(void) {
            model_context a, b;
            size_t bytes = fread(weights, 1, sizeof weights, fopen("model.weights", "rb"));
            model_init(&a, weights, bytes, memory[0], sizeof memory[0]);
            model_init(&b, weights, bytes, memory[1], sizeof memory[1]);
            step(&a), step(&a), step(&b), step(&a), model_reset(&a), step(&a), step(&b);
        }""")
    subprocess.run(["gcc", "-Wall", "-Wextra", "-Werror", "main.c", "model.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["./main"], cwd=tmp_path).split() == b"6 8 6 9 6 8".split()


def test_a_model_with_one_method_takes_any_name_for_it():
    model = nn.Linear(3, 2)
    library = rushlight.build(model, X, entries={"one": X[:1]})
    assert_close([library(X), library.entries["one"](X[1:])], [model(X), model(X[1:])])


def test_refusals():
    total, overlapping = torch.zeros(3), Stateful(accumulate)
    overlapping.plain = overlapping.b[0]
    for model, options, message in [
        (Decoder(), {"entries": {"decod": X}}, "no method 'decod': it has forward, decode, prefill, rewind"),
        (Decoder(), {"entries": {"reset": X}}, "taken by the generated code"),
        (Decoder(), {"entries": {"decode": X, "prefill": X}, "dynamic_shapes": [None]}, "goes by entry"),
        (torch.sin, {"entries": {"decode": X}}, "methods of an nn.Module"),
        (lambda x: total.add_(x[0]) * 2, {"inputs": X}, "register_buffer"),
        (overlapping, {"inputs": X}, "shares memory|does not match"),
    ]:
        overlapping.step = lambda self, x: accumulate(self, x) + self.plain
        with pytest.raises(rushlight.Error, match=message):
            rushlight.build(model, **options)


@pytest.mark.parametrize("names", [("start", "gain"), ("gain", "start")])
@pytest.mark.parametrize("read", [torch.Tensor.item, torch.clone])
def test_an_entry_reads_a_tied_buffer_that_another_reassigns(names, read):
    class Tied(nn.Module):
        def __init__(self):
            super().__init__()
            one = torch.tensor(1.0)
            for name in names:
                self.register_buffer(name, one)

        def forward(self, x):
            return x * read(self.gain) + self.start

        def raise_gain(self, x):
            self.gain = torch.where(x.max() > 50, x.max(), self.gain)
            return x + 1

    library = rushlight.build(Tied(), torch.randn(3), entries={"raise_gain": torch.randn(3)})
    library.entries["raise_gain"](torch.full((3,), 99.0))
    assert library(torch.ones(3)).tolist() == [100] * 3
