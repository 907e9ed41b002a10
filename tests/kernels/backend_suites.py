"""The cases of each kind as one model, and the results that every instruction set must give."""

import math
from functools import cache
from unittest.mock import patch

import torch

import rushlight
from rushlight import accuracy
from rushlight.lower.order import Compilation
from rushlight.passes.order import OPTIMIZE, run_passes
from rushlight.quantize import modes
from rushlight.quantize.options import quantization_of

from .backend_cases import given_cases, quantized_cases, sparse_cases
from .sanitized import Suite, machine_of

KINDS = ["static", "int8", "int4", "float16", "given", "sparse"]


class QuantizedSuite(Suite):
    """`expected` comes from a library for this machine, which its build checked against the quantized graph."""

    def __init__(self, kind: str, seed: int, machine=None) -> None:
        self.kind, self.cases = kind, given_cases(seed) if kind == "given" else quantized_cases(seed, kind == "static")
        examples = ([list(case.inputs) for case in self.cases],)
        program = rushlight.trace(
            lambda inputs: [case.function(*own) for case, own in zip(self.cases, inputs, strict=True)], examples
        )
        options = ("int8", [examples], None) if kind == "static" else (None if kind == "given" else kind, None, None)
        self.expected = rushlight.build(program, None, None, "model", "native", None, None, *options)(*examples)
        optimized = {"forward": run_passes(program, OPTIMIZE)}
        self.take_plan(
            Compilation(optimized, machine or machine_of("portable"), quantization_of(*options), {"forward": program})
        )

    def wrong_cases(self, program) -> list[str]:
        """Integer layers must agree to the bit. Float ones round as their instruction set does."""
        status, outputs = self.run(program, [x for case in self.cases for x in case.inputs])
        assert status == 0

        def is_right(case, found, expected) -> bool:
            has_floats = case.description.startswith("transposed") or (
                case.inputs[0].dim() == 5 and "groups=2" in case.description
            )
            if self.kind == "static" and not has_floats:
                return torch.equal(torch.tensor(found), expected)
            return accuracy.error(found, expected) <= accuracy.LIMIT

        results = zip(self.cases, outputs, self.expected, strict=True)
        return [case.description for case, found, expected in results if not is_right(case, found, expected)]


def _unwidened(kind: str, seed: int) -> Suite:
    """A layer of a few outputs may well be ruined or thin, and it is what must be tested."""
    never = dict.fromkeys(modes._RUINOUS, math.inf)
    with patch.dict(modes._RUINOUS, never), patch.object(modes, "_MANY_ROWS", math.inf):
        return QuantizedSuite(kind, seed)


@cache
def suite(kind: str, seed: int = 0) -> Suite:
    return Suite(sparse_cases(seed)) if kind == "sparse" else _unwidened(kind, seed)
