"""Builds several generated cases as one model, since a build costs much more than an operator."""

import math
import warnings
from dataclasses import dataclass

import torch
from checks import assert_close, check
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from torch.export import Dim

import rushlight


@dataclass
class Case:
    """`function(*tensors, **options)`. A failure prints it."""

    function: object
    tensors: tuple
    options: dict

    def __repr__(self):
        tensors = [each if each is None else (each.dtype, tuple(each.shape)) for each in self.tensors]
        return f"{self.function.__name__}({tensors}, {self.options})"

    def is_accepted(self):
        """By eager PyTorch, and by the shape rules that export uses, which are stricter in places."""
        shapes = [each if each is None else each.to("meta") for each in self.tensors]
        try:
            with warnings.catch_warnings(action="ignore"):
                self.function(*self.tensors, **self.options)
                self.function(*shapes, **self.options)
        except (RuntimeError, IndexError, TypeError, ValueError):
            return False
        return True


def case(function, *tensors, **options):
    return Case(function, tensors, options)


def tensor(rng, *shape, dtype=torch.float32, has_ties=False):
    """With ties, it holds a few distinct values, and those that are not finite among them."""
    generator = torch.Generator().manual_seed(rng.randrange(2**31))
    values = torch.randn(shape, generator=generator, dtype=torch.float64)
    if not dtype.is_floating_point and not dtype.is_complex:
        return values > 0 if dtype == torch.bool else (values * (2 if has_ties else 40)).long().to(dtype)
    if has_ties:
        choices = torch.tensor([0.0, -0.0, 1, -2, 0.5, *rng.sample([math.nan, math.inf, -math.inf], rng.randrange(4))])
        return choices[torch.randint(len(choices), shape, generator=generator)].to(dtype)
    return torch.randn(shape, generator=generator, dtype=dtype)


def for_cases(make, count, builds=1):
    """A test that compares `count` cases from `make(rng)` with eager PyTorch, in each of a few builds."""

    @settings(max_examples=builds, phases=[Phase.generate])
    @given(st.randoms(use_true_random=True))
    def test(rng):
        cases = []
        while len(cases) < count:
            cases += filter(Case.is_accepted, [make(rng)])
        try:
            check_cases(cases)
        except (rushlight.Error, AssertionError):
            for each in cases:  # The one at fault fails by itself, and so names itself.
                check_cases([each])
            raise

    return test


def check_cases(cases):
    def model(tensors):
        return [each.function(*own, **each.options) for each, own in zip(cases, tensors, strict=True)]

    try:
        check(model, [list(each.tensors) for each in cases])
    except Exception as error:
        error.add_note(repr(cases))
        raise


def check_sizes(model, *shapes, dtype=torch.float32):
    """One library serves inputs of every shape. The first is the example."""
    ranges = [(min(sizes), max(sizes)) for sizes in zip(*shapes, strict=True)]
    dynamic = {axis: Dim.DYNAMIC(min=low, max=high) for axis, (low, high) in enumerate(ranges) if low < high}
    inputs = [torch.randn(shape, dtype=dtype) for shape in shapes]
    library = rushlight.build(model, inputs[0], dynamic_shapes=(dynamic,))
    for x in inputs:
        assert_close(library(x), model(x))
