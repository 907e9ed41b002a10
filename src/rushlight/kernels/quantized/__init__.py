"""The backend QuantizedCPU: kernels on 8-bit activations. Its layers are in layers.py."""

import math
from dataclasses import dataclass, replace
from typing import Any

from rushlight import c_source
from rushlight.ir.quantized import HADAMARD_BLOCK, QuantParams
from rushlight.ir.sizes import Size, blocks, product, typical
from rushlight.kernels.common.rows import Rows
from rushlight.kernels.pooling import Pool
from rushlight.kernels.quantized import layers as layers
from rushlight.kernels.quantized.tensors import QuantizedView, result_arguments, with_spare_bytes
from rushlight.kernels.registry import Arguments, Kernel
from rushlight.kernels.transpose import Interleave, Transposition
from rushlight.machine.processors import Machine
from rushlight.plan.planner import Planner
from rushlight.plan.signatures import Problem
from rushlight.plan.threads import CACHE_LINE
from rushlight.plan.views import View

_ENCODE_BLOCK = c_source.constants("kernels/quantized/encode.h")["RL_ENCODE_BLOCK"]


@dataclass(frozen=True)
class Sum(Problem):
    """y = clamp(the sum of the terms), quantized if there is a scale and zero point."""

    y: View
    qparams: QuantParams | None
    terms: tuple[QuantizedView, ...]
    low: float = -math.inf
    high: float = math.inf

    @property
    def rows(self) -> Size:
        return self.y.shape[0]


class Add(Kernel[Sum]):
    """Of one or two terms."""

    backend = "QuantizedCPU"

    def prepare(self, plan: Planner, problem: Sum) -> Sum:
        """They are read in y's order, in rows as long as all of them allow."""
        order, rank = problem.y.order(), problem.y.rank
        with with_spare_bytes(plan):
            views = [each.permuted(order) for each in (problem.y, *(term.readable(plan) for term in problem.terms))]
            for outer in range(min(rank, 2) - 1, rank + 1):
                shape = (product(views[0].shape[:outer]), product(views[0].shape[outer:]))
                if (rows := views[0].reshaped(shape)) and rows.has_unit_stride():
                    break
            y, *sources = (plan.rows(plan.reshape(each, shape)) for each in views)
        terms = (replace(term, qvalues=source) for term, source in zip(problem.terms, sources, strict=True))
        return replace(problem, y=y, terms=tuple(terms))

    def arguments(self, plan: Planner, problem: Sum) -> Arguments:
        y, arguments = problem.y, dict[str, Any].fromkeys(["other", "other_step", "other_scale", "other_zero"])
        for name, term in zip(("x", "other"), problem.terms, strict=False):
            arguments |= {name: term.qvalues, f"{name}_step": term.qvalues.strides[0]}
            arguments |= {f"{name}_scale": term.scale, f"{name}_zero": term.zero}
        arguments |= {"columns": y.shape[1], "y_step": y.strides[0], "low": problem.low, "high": problem.high}
        return arguments | result_arguments(y, problem.qparams)


@dataclass(frozen=True)
class Encoding(Problem):
    """Of dense floats, into quantized values that lie alike."""

    x: View
    y: View
    qparams: QuantParams


class Encode(Kernel[Encoding]):
    backend = "QuantizedCPU"

    def units(self, problem: Encoding, machine: Machine) -> Size:
        return blocks(problem.y.count, _ENCODE_BLOCK)

    def arguments(self, plan: Planner, problem: Encoding) -> Arguments:
        result = {name: value for name, value in result_arguments(problem.y, problem.qparams).items() if name != "y"}
        return {"x": problem.x, "count": problem.y.count, **result}


class EncodeRows(Kernel[Rows]):
    """It finds each row's scale and zero point."""

    backend = "QuantizedCPU"

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x = problem.x
        return {"x": x, "x_step": x.strides[0], "columns": x.shape[1], "qvalues": problem.y, **problem.options}


class Hadamard(Kernel[Rows]):
    backend = "QuantizedCPU"

    def arguments(self, plan: Planner, problem: Rows) -> Arguments:
        x = problem.x
        return {"x": x, "x_step": x.strides[0], "blocks": x.shape[1] // HADAMARD_BLOCK, "y": problem.y}


class IntegerPool(Pool):
    backend = "QuantizedCPU"


class ByteInterleave(Interleave):
    backend = "QuantizedCPU"

    def applies(self, problem: Transposition, machine: Machine) -> bool:
        """A row of bytes must fill the widest vector, which is a cache line of floats."""
        return super().applies(problem, machine) and typical(problem.x.shape[4]) >= 4 * CACHE_LINE


ADD = Add("rl_int8_add", "kernels/quantized/add.h")
ENCODE = Encode("rl_int8_encode", "kernels/quantized/encode.h")
ENCODE_ROWS = EncodeRows("rl_int8_encode_rows", "kernels/quantized/encode.h")
INTERLEAVE = ByteInterleave("rl_int8_interleave", "kernels/quantized/interleave.h")
MIX = Hadamard("rl_f32_hadamard", "kernels/quantized/hadamard.h")
POOL = IntegerPool("rl_int8_pool", "kernels/quantized/pool.h")
