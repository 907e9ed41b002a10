"""Checks over the OpInfo database that no model lowers to more than the closure of the operators that it calls."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import torch

import rushlight
from conformance.samples import Sample, choose, entries
from rushlight.errors import quietly
from rushlight.ir.program import Program
from rushlight.kernels.registry import Kernel
from rushlight.kernels.transpose import TRANSPOSES
from rushlight.lower.order import Compilation, lower
from rushlight.passes.order import optimize
from rushlight.plan.nests import Nest
from rushlight.plan.scalars import MATH, SPECIAL
from rushlight.plan.steps import Activation, Step
from rushlight.runtime.selection import needs_of, roots_of, selection_of, symbol_of
from rushlight.runtime.selection.names import name_of
from rushlight.toolchain.targets import find_target

DTYPES = ("float32", "float64", "complex64", "int64")
_ALWAYS_HELD = {"rl_sqrt", "rl_pow"}


class Observation(NamedTuple):
    """What a model calls, and the kernels, math functions and operators that it came to."""

    selection: dict[str, frozenset[torch.dtype]]
    symbols: set[str]
    operators: set[str]

    def beyond_closure(self) -> set[str]:
        needs = needs_of(self.selection)
        held = {*(kernel.name for kernel in needs.kernels), *map(symbol_of, needs.functions), *_ALWAYS_HELD}
        return (self.symbols - held) | (self.operators - needs.operators.keys())


def observe(program: Program, modules: Sequence[str] = ("",)) -> list[Observation]:
    """One for each of the modules, which must not share any work."""
    optimized, uses = optimize(program)
    plans = lower(Compilation({"forward": optimized}, find_target("native").machine)).plans
    steps, roots = plans["forward"].steps, roots_of(program)
    return [
        Observation(
            selection_of(root for root in roots if root.span.module.startswith(module)),
            {symbol for step in steps if step.span.module.startswith(module) for symbol in _symbols(step)},
            {name_of(name) for use in uses if use.module.startswith(module) for name in use.chain[1:]},
        )
        for module in modules
    ]


def _symbols(step: Step) -> Iterator[str]:
    if isinstance(step.kernel, Kernel) and step.kernel not in TRANSPOSES:  # A runtime without them copies by a loop.
        yield step.kernel.name
    for part in (step.kernel, *step.arguments.values()):
        for operation in part.operations if isinstance(part, Nest | Activation) else ():
            if operation.op in MATH | SPECIAL | {"reduce_logsumexp"}:
                yield symbol_of((operation.op.replace("reduce_logsumexp", "logaddexp"), operation.dtype))


class _One(torch.nn.Module):
    def __init__(self, sample: Sample) -> None:
        super().__init__()
        self.sample = [sample]

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.sample[0].function(*tensors)


class _Several(torch.nn.Module):
    def __init__(self, samples: Sequence[Sample]) -> None:
        super().__init__()
        self.counts = [len(sample.tensors) for sample in samples]
        for number, sample in enumerate(samples):
            self.add_module(f"sample{number}_", _One(sample))

    def forward(self, *tensors: torch.Tensor) -> list[Any]:
        remaining = iter(tensors)
        return [one(*islice(remaining, count)) for one, count in zip(self.children(), self.counts, strict=True)]


def observe_samples(samples: Sequence[Sample]) -> list[Observation]:
    """Of those that compile. Each is a module of one model, since a trace costs much more than an operator."""
    model = _Several(samples)
    try:
        with quietly():
            program = rushlight.trace(model, tuple(tensor for sample in samples for tensor in sample.tensors))
            return observe(program, [name for name, _ in model.named_children()])
    except rushlight.Error:
        return [each for sample in samples for each in observe_samples([sample])] if len(samples) > 1 else []


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.closure", description=__doc__)
    parser.add_argument("--dtype", action="append", help=f"may be repeated; by default {', '.join(DTYPES)}")
    parser.add_argument("--slice", type=int, help="run only this many entries of each dtype")
    parser.add_argument("--samples", type=int, default=5, help="the most samples of one entry")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples and the slice")
    options, failures = parser.parse_args(), 0
    torch.set_num_threads(1)
    for dtype_name in options.dtype or DTYPES:
        dtype, lowered = getattr(torch, dtype_name), 0
        known = list(entries(dtype).values())
        Random(f"{options.seed} {dtype_name}").shuffle(known)
        for entry in known[: options.slice]:
            for observation in observe_samples(choose(entry, dtype, options.samples, options.seed)):
                lowered += 1
                if beyond := observation.beyond_closure():
                    failures += 1
                    print(f"{dtype_name} {entry.full_name} needs {', '.join(sorted(beyond))}", flush=True)
        print(f"{dtype_name}: {len(known[: options.slice])} entries, {lowered} samples lowered", flush=True)
    print(f"{failures} beyond their closure")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
