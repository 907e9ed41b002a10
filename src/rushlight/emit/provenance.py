"""What each operator was compiled into, for the manifest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from rushlight import c_source
from rushlight.deps.shared_runtime import ACTIVATE
from rushlight.emit.expressions import statements
from rushlight.emit.loops import nest_kernel
from rushlight.emit.step_table import StepTable
from rushlight.ir.nodes import Call, Constant, Value
from rushlight.ir.uses import Use, uses_of
from rushlight.ops.elements import element_of
from rushlight.ops.registry import POINTWISE
from rushlight.plan.nests import Nest
from rushlight.plan.scalars import Scalar, in_order, scalar
from rushlight.plan.steps import Activation, Plan


def symbols_by_use(plans: Iterable[Plan], table: StepTable) -> dict[Use, list[str]]:
    """A step's kernel counts for every call that is fused into it, and a helper for the call that brought it in."""
    symbols: dict[Use, dict[str, None]] = defaultdict(dict)
    helpers_in = cache(_helpers_in)
    for step in (step for plan in plans for step in plan.steps):
        generated = [each for each in (step.kernel, *step.arguments.values()) if isinstance(each, Nest | Activation)]
        helpers = set[str]().union(*map(helpers_in, generated))
        activation = [call for each in generated if isinstance(each, Activation) for call in each.calls]
        for call in step.calls:
            own = [ACTIVATE] if call in activation else []
            own += sorted(helpers & _helpers_for(call)) if helpers else []
            for use in uses_of([call]):
                symbols[use] |= dict.fromkeys([table.kernel_name(step.kernel), *own])
    return {use: list(names) for use, names in symbols.items()}


def _helpers_in(code: Nest | Activation) -> set[str]:
    if isinstance(code, Nest):
        text = nest_kernel("", code)
    else:
        text = " ".join(line for each in range(len(code.operations)) for line in statements(code.operations, each))
    return c_source.helper_headers().keys() & re.findall(r"\brl_\w+", text)


def _helpers_for(call: Call) -> set[str]:
    """The names that helpers for the parts of a pointwise call's formula would have."""
    return {f"{prefix}{operation}" for operation in operations_in(call) for prefix in ("rl_", "rl_f64_")}


def operations_in(call: Call) -> set[str]:
    """Those of a pointwise call's formula, such as "exp". Any other call has none."""

    def element(value: Value) -> Scalar:
        if isinstance(value, Constant) and value.tensor_type.count == 1:
            return scalar(value.tensor.item(), value.tensor.dtype)
        return Scalar("argument", value.tensor_type.dtype)

    parts = in_order(element_of(call, element, call.tensor_type.rank)) if call.callee in POINTWISE else []
    return {part.op for part in parts}


def describe_uses(uses: Iterable[Use], symbols: Mapping[Use, list[str]]) -> list[dict[str, Any]]:
    """An operator that was decomposed stands in the chains of its parts, and needs no row of its own."""
    every = dict.fromkeys([*uses, *symbols])
    decomposed = {use._replace(chain=use.chain[:length]) for use in every for length in range(1, len(use.chain))}
    return [
        use._asdict() | {"symbols": symbols.get(use, [])} for use in every if use in symbols or use not in decomposed
    ]
