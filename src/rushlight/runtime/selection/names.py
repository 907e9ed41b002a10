"""Operators and dtypes by the names that lists give them. `aten::add` stands for all its overloads."""

from functools import cache

import torch

from rushlight.deps.names import pytorch_spelling, without_overload
from rushlight.ir.schema import operator_name
from rushlight.ops.registry import FOREIGN_DECOMPOSITIONS, FOREIGN_EXPANSIONS, FOREIGN_LOWERINGS
from rushlight.plan.planner import DTYPES
from rushlight.torch_api import OpOverload, OpOverloadPacket, all_schemas, is_in_dispatcher, schema_of

INEXACT = frozenset({torch.float32, torch.float64, torch.complex64, torch.complex128})
INTEGRALS = frozenset(DTYPES) - INEXACT

# As C++ and PyTorch's files spell them.
SCALAR_TYPES = {
    **{torch.float32: "Float", torch.float64: "Double", torch.float16: "Half", torch.bfloat16: "BFloat16"},
    **{torch.complex64: "ComplexFloat", torch.complex128: "ComplexDouble", torch.bool: "Bool"},
    **{torch.int8: "Char", torch.int16: "Short", torch.int32: "Int", torch.int64: "Long"},
    **{torch.uint8: "Byte", torch.uint16: "UInt16", torch.uint32: "UInt32", torch.uint64: "UInt64"},
}


def name_of(operator: OpOverload | OpOverloadPacket | str) -> str:
    return without_overload(pytorch_spelling(operator_name(operator)))


@cache
def known_operators() -> frozenset[str]:
    """Whether or not they can be compiled. TorchScript's own, such as prim::ListConstruct, are not all here."""
    schemas, foreign = all_schemas(), (*FOREIGN_EXPANSIONS, *FOREIGN_DECOMPOSITIONS, *FOREIGN_LOWERINGS)
    return frozenset({*(schema.name for schema in schemas), *map(name_of, foreign)})


@cache
def overloads(name: str) -> list[OpOverload]:
    """Those that work on tensors, and not on TorchScript's numbers, lists and strings."""
    namespace, _, base = name.partition("::")
    packet = getattr(getattr(torch.ops, namespace), base, None) if base else None
    every = [getattr(packet, each) for each in packet.overloads()] if isinstance(packet, OpOverloadPacket) else []
    return [each for each in every if is_in_dispatcher(each.name())]


@cache
def is_query(name: str) -> bool:
    """Such as aten::size, which tracing answers at once. aten::item and its like read the data, and so stay."""
    return all(
        schema_of(each).returns
        and not any("Tensor" in str(result.type) for result in schema_of(each).returns)
        and torch.Tag.data_dependent_output not in each.tags
        for each in overloads(name)
    )


def functional_form(name: str) -> str:
    """What export makes of an operator that writes in place. An overload in the name stays there."""
    base, dot, overload = name.partition(".")
    pure = base.replace("::__i", "::__") if base.endswith("__") else base.removesuffix("_")
    return pure + dot + overload if pure in known_operators() else name
