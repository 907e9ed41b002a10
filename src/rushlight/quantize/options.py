"""The options for quantizing, as a user gives them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from rushlight.errors import Error

MODES = ("int8", "int4", "float16")


@dataclass(frozen=True)
class Quantization:
    mode: str
    calibration: Any = None
    keep_float: tuple[str, ...] = ()
    max_error: float = math.inf


def quantization_of(quantize: Any, calibration: Any, keep_float: Any, max_error: Any = None) -> Quantization | None:
    is_list = isinstance(keep_float, Iterable) and not isinstance(keep_float, str)
    names = list(keep_float) if is_list else [keep_float] * (keep_float is not None)
    if not all(isinstance(each, str) for each in names):
        raise Error("keep_float takes the names of modules, as model.named_modules() gives them")
    mode = quantize.strip().lower() if isinstance(quantize, str) else quantize
    if mode is not None and mode not in MODES:
        raise Error(f"cannot quantize to {quantize!r}: choose from {', '.join(MODES)}")
    if max_error is not None and not (isinstance(max_error, Real) and 0 < float(max_error) < 1):
        raise Error(
            f"the limit on the error is a number above 0 and below 1, such as 0.02 for 2%, and not {max_error!r}"
        )
    for what, is_given in {
        "calibration data": calibration is not None,
        "a limit on the error": max_error is not None,
    }.items():
        if is_given and mode is None:
            raise Error(f"{what} needs quantize, as in quantize int8")
    if names and mode is None:
        raise Error("keeping modules in float needs quantize, since without it all of them are")
    kept = tuple(filter(None, (each.strip() for name in names for each in name.split(","))))
    return None if mode is None else Quantization(mode, calibration, kept, float(max_error or math.inf))
