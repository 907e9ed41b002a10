"""Names and numbers as C text. Whatever a user wrote stays text."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from rushlight.errors import Error

C_TYPES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int64: "int64_t",
    torch.int32: "int32_t",
    torch.int16: "int16_t",
    torch.uint32: "uint32_t",
    torch.uint16: "uint16_t",
    torch.int8: "int8_t",
    torch.uint8: "uint8_t",
    torch.bool: "uint8_t",
}
# What an operand is read through. It may be a weight, and kernels/base.h says how those are aligned.
OPERAND_TYPES = C_TYPES | {torch.float64: "rl_loose_double", torch.int64: "rl_loose_int64"}

_LONGEST_NAME = 64


def check_name(name: str) -> None:
    """The name starts every exported symbol and names the files."""
    if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST_NAME - 1}}}", name):
        raise Error(
            f"the name {name!r} cannot start a C identifier: use up to {_LONGEST_NAME} ASCII letters, digits and "
            "underscores, starting with a letter"
        )
    if name.lower() in ("example", "rl", "rushlight") or name.lower().startswith("rl_"):
        raise Error(f"the name {name!r} is taken by the generated code: choose another")


def check_entry_name(name: object) -> None:
    """It ends the name of a C function, and must keep clear of the header's other names."""
    if not isinstance(name, str) or not re.fullmatch(rf"[A-Za-z0-9_]{{1,{_LONGEST_NAME}}}", name):
        raise Error(f"the entry {name!r} cannot name a C function: use ASCII letters, digits and underscores")
    if re.fullmatch(
        "init|reset|use_threads|use_instructions|verify_weights|context|OK|HAS_DOTPROD|HAS_I8MM|BAD_.*|.*_BYTES|"
        "WEIGHTS_CRC32|H_INCLUDED",
        name,
    ):
        raise Error(f"the entry {name!r} is taken by the generated code: give the method another name")


def comment(text: str) -> str:
    """Escapes whatever could end the comment, open another, splice a line or upset a compiler."""
    escaped = text.encode("unicode_escape").decode("ascii")
    return "/* " + escaped.replace("*", r"\x2a").replace("??", r"?\x3f") + " */"


def identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    """Distinct identifiers. The prefix keeps them clear of keywords and macros, in C and in C++."""
    found: list[str] = []
    for name in names:
        identifier = "_".join([prefix, *re.findall("[A-Za-z0-9]+", name)])
        while identifier in found:
            identifier += f"_{len(found)}"
        found.append(identifier)
    return found


def literal(spelling: str, dtype: torch.dtype) -> str:
    """`spelling` is the repr of a Python number."""
    if not dtype.is_floating_point:
        number = int({"True": "1", "False": "0"}.get(spelling, spelling))
        return "INT64_MIN" if number == -(2**63) else f"({number})" if number < 0 else str(number)
    value = float(spelling)
    if math.isnan(value):
        return "RL_NAN"
    digits = f"{np.float32(abs(value))!s}f" if dtype == torch.float32 else repr(abs(value))
    digits = "RL_INFINITY" if math.isinf(value) else digits
    return f"(-{digits})" if math.copysign(1, value) < 0 else digits


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *indented(lines), "}"]
