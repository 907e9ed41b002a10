"""The most that one core of this machine computes and reads in a second, as measured."""

import ctypes
import tempfile
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from rushlight import host
from rushlight.c_source import ALIGNMENT, Headers
from rushlight.loader.memory import pointer
from rushlight.toolchain.compiler import compile_instrument
from rushlight.toolchain.targets import Target

_TRIES = 5
_BYTES_A_TRY = 1 << 25
_SIZES = range(14, 28)  # of the tensors that are read, as powers of two


class Peak:
    """With the best of the target's instruction sets that this machine has."""

    def __init__(self, target: Target) -> None:
        isa = next(each for each in target.machine.variants[::-1] if target.at_variant(each).runs_here())
        features = [f"-Xclang -target-feature -Xclang +{each}" for each in isa.features.split(",") if each]
        machine = replace(target.machine, variants=(isa,), compile_flags=" ".join(["-O2", *features]))
        source = Headers().paste("kernels/base.h", isa.header, "kernels/vector.h")
        with tempfile.TemporaryDirectory(prefix="rushlight-") as temporary:
            scratch = Path(temporary)
            (scratch / "peak.c").write_bytes(source.encode() + files(__package__).joinpath("peak.c").read_bytes())
            library = compile_instrument(scratch, "peak", replace(target, machine=machine))
            self._library = host.open_library(library.read_bytes(), library.name)
        self._bandwidths: dict[int, float] = {}
        self.flops = self._rate("rl_multiply_add", 1024, 1 << 19)

    def bandwidth(self, size: int) -> float:
        """In bytes a second, for tensors of about `size` bytes, which decides the cache that they come from."""
        size = 1 << min(max(size.bit_length() - 1, _SIZES[0]), _SIZES[-1])
        if size not in self._bandwidths:
            self._bandwidths[size] = self._rate("rl_read", size, size // 4, max(_BYTES_A_TRY // size, 1))
        return self._bandwidths[size]

    def _rate(self, name: str, size: int, *counts: int) -> float:
        function, memory = self._library[name], np.full(size + ALIGNMENT, 0, np.uint8)
        function.restype, aligned = ctypes.c_int64, memory[-memory.ctypes.data % ALIGNMENT :]
        rates = []
        for _ in range(_TRIES):
            start = time.perf_counter()
            rates.append(function(pointer(aligned), *map(ctypes.c_int64, counts)) / (time.perf_counter() - start))
        return float(max(rates))
