"""A library is called as its model is, and nests its outputs as the model does."""

import math
from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from checks import assert_close, check
from product.support import refusal
from torch import nn

import rushlight

Pair = namedtuple("Pair", "low high")


@dataclass
class Sample:
    value: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor | None = None


@dataclass
class Unregistered:
    value: torch.Tensor


torch.export.register_dataclass(Sample)


def nested(batch, pair, sample, scale, *, shift):
    total = batch["a"] - batch[7][1] * scale + shift
    return {
        "list": [total, None, 3],
        "pair": Pair(pair.high, pair.low - 1),
        "sample": Sample(sample.weight, -sample.value),
    }


def arguments():
    a, b, c, low, high, value, weight, shift = torch.randn(8, 3)
    batch = {"a": a, 7: [b, c]}
    return {"shift": shift, "scale": 2, "batch": batch, "pair": Pair(low, high), "sample": Sample(value, weight)}


@pytest.fixture(scope="module")
def library():
    return rushlight.build(nested, arguments())


def test_outputs_are_nested_as_the_models_are(library):
    given = arguments()
    found, wanted = library(**given), nested(**given)
    assert list(found) == ["list", "pair", "sample"]
    assert found["list"][1:] == [None, 3]
    assert_close(found["list"][0], wanted["list"][0])
    assert_close((found["pair"].low, found["pair"].high), wanted["pair"])
    assert_close(Sample(**found["sample"]), wanted["sample"])


def test_positions_follow_the_signature_whatever_the_order_of_the_example_keywords(library):
    given = arguments()
    reordered = dict(reversed(given["batch"].items()))
    found = library(reordered, given["pair"], given["sample"], np.int64(2), shift=given["shift"])
    assert_close(found["list"][0], nested(**given)["list"][0])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("scale", lambda scale: 3, "'scale' was fixed at 2"),
        ("batch", lambda batch: {"a": batch["a"]}, r"'batch' must be a dict with the keys \['a', 7\]"),
        ("batch", lambda batch: {**batch, 7: batch[7][:1]}, "'batch.7' must be a tuple or list of 2"),
        ("pair", lambda pair: pair._replace(high=torch.ones(4)), "'pair.high' must have shape"),
        ("sample", lambda sample: replace(sample, bias=sample.value), "'sample' must be"),
    ],
)
def test_a_wrong_part_is_named(library, name, change, message):
    given = arguments()
    with pytest.raises(rushlight.Error, match=message):
        library(**given | {name: change(given[name])})


def test_constants_may_be_given_or_left_out():
    x = torch.ones(2, 3)
    library = check(lambda x, shape, fill: x.reshape(shape) + math.isnan(fill), x, (3, 2), math.nan)
    assert_close(library(x), torch.full((3, 2), 2.0))


def test_a_model_with_no_inputs():
    model = nn.Linear(2, 3)
    model.forward = lambda: (model.bias * 2, model.weight)
    with pytest.raises(rushlight.Error, match="takes no inputs, not 1"):
        check(model)(torch.ones(1))


def test_outputs_that_are_inputs_constants_or_repeats_are_separate_arrays():
    def model(x, unused):
        doubled = x * 2
        return x, x, doubled, doubled, torch.arange(3), x[:0], x[0]

    x = np.arange(3, dtype=np.float32)
    outputs = check(model, torch.randn(3), torch.ones(2))(x, np.ones(2))
    assert_close(outputs, model(torch.from_numpy(x), None))
    assert not any(np.shares_memory(a, b) for a in outputs for b in (x, *outputs) if a is not b)


def test_one_example_given_twice_is_two_inputs():
    x = torch.ones(3)
    assert_close(rushlight.build(lambda a, b: a - b, (x, x))(x * 3, x), x * 2)


def test_an_input_that_the_model_overwrites_is_left_alone():
    x = torch.ones(3)
    assert_close(rushlight.build(lambda x: x.add_(1), x)(x), torch.full((3,), 2.0))
    assert_close(x, torch.ones(3))


@pytest.mark.parametrize(
    ("model", "example", "message"),
    [
        (lambda x: Unregistered(x), torch.ones(2), "register_dataclass"),
        (lambda x: x.value, Unregistered(torch.ones(2)), "register_dataclass"),
        (lambda x: {(1, 2): x}, torch.ones(2), "strings or integers as keys"),
        (lambda x: x.sum().item(), torch.ones(2), "use a tensor"),
        (lambda x: 3, torch.ones(2), "returns no tensor"),
    ],
)
def test_what_cannot_be_passed_is_refused(model, example, message):
    assert message in refusal(model, example)
