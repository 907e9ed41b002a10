"""The numbers by which a model file names things. They come from the C, or from names, so they never change."""

from typing import NamedTuple
from zlib import crc32

import torch

from rushlight import c_source

_FORMAT = "runtime/c/format.h"
_ARITHMETIC = c_source.constants(_FORMAT)["RL_ARITHMETIC"]
PLACES = c_source.enumeration(_FORMAT, "rl_place")
STATEMENTS = c_source.enumeration(_FORMAT, "rl_statement_kind")
OPERATIONS = c_source.enumeration(_FORMAT, "rl_operation")
DTYPES = {
    getattr(torch, name): n for name, n in c_source.enumeration("runtime/c/rushlight.h", "rushlight_dtype").items()
}

# The two kernels that have no record in kernels/.
LOOP, BOUND_FUNCTION = "rl_loop", "rl_bound_function"


def number_of(name: str) -> int:
    return crc32(name.encode())


class Opcode(NamedTuple):
    """An operation on lanes, with the dtypes of its result and of its last operand."""

    op: str
    dtype: torch.dtype
    operand: torch.dtype

    @property
    def code(self) -> int:
        operation = OPERATIONS.get(self.op, _ARITHMETIC + number_of(self.op))
        return operation << 8 | DTYPES[self.dtype] << 4 | DTYPES[self.operand]
