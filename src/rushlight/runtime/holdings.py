"""What a shared runtime holds: all that some operators may need, or just what some steps use."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Any

from rushlight import c_source
from rushlight.kernels.quantized.layers import INT4_MULTIPLES, INT4_PRODUCT
from rushlight.kernels.registry import BACKENDS, KERNELS
from rushlight.plan.steps import Step
from rushlight.runtime.emit.arithmetic import function_name, opcodes
from rushlight.runtime.emit.numbering import Opcode
from rushlight.runtime.emit.parts import LOOPS, PARTS, parts_for
from rushlight.runtime.emit.steps import PackedStep
from rushlight.runtime.selection.needs import Needs

TILE_SHAPES = frozenset(c_source.constants("kernels/common/tile_shapes.h"))
# A layer's values choose between these, and a runtime must suit new weights too.
_INT4_PRODUCTS = frozenset({INT4_PRODUCT.name, INT4_MULTIPLES.name})


@dataclass(frozen=True)
class Holdings:
    backends: frozenset[str] = frozenset()
    kernels: frozenset[str] = frozenset()  # the tuned ones
    tile_shapes: frozenset[str] = frozenset()
    parts: frozenset[str] = frozenset()  # of the interpreter
    arithmetic: frozenset[Opcode] = frozenset()

    @staticmethod
    def for_operators(needs: Needs, backends: Collection[str]) -> "Holdings":
        return Holdings(
            frozenset(backends),
            frozenset(each.name for each in needs.kernels),
            TILE_SHAPES,
            frozenset(part for part in PARTS if part != LOOPS or "CPU" in backends),
            frozenset(opcodes(needs.functions)),
        )

    @staticmethod
    def for_step(step: Step, packed: PackedStep) -> "Holdings":
        return Holdings(
            frozenset({packed.backend}),
            _INT4_PRODUCTS if packed.kernel in _INT4_PRODUCTS else frozenset(KERNELS.keys() & {packed.kernel}),
            step.tile_shapes,
            frozenset(parts_for(packed)),
            frozenset(packed.arithmetic()),
        )

    @staticmethod
    def union(several: Iterable["Holdings"]) -> "Holdings":
        distinct = set(several)
        return Holdings(*(frozenset().union(*(getattr(each, f.name) for each in distinct)) for f in fields(Holdings)))

    def description(self) -> dict[str, Any]:
        """As the manifest has it."""
        return {
            "backends": [each for each in BACKENDS if each in self.backends],
            "kernels": sorted(self.kernels),
            "cuts_finely": True,
            "tile_shapes": sorted(self.tile_shapes),
            "interpreter": sorted(self.parts),
            "arithmetic": sorted(map(function_name, self.arithmetic)),
        }
