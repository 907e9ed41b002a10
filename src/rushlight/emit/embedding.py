"""Moves the weights file into NAME.c."""

from pathlib import Path

import numpy as np

from rushlight.errors import Error
from rushlight.weights_file import EMBEDDED

_MOST_BYTES = 500_000_000  # Clang reads up to 2 GB of source, and a byte may take four characters.
_LINE_BYTES, _LINES_AT_ONCE = 1024, 1024

_PLAIN = set(range(ord(" "), ord("~") + 1)) - set(b'"?\\')
# Each byte as up to four characters, filled out with zeros. An octal escape ends after three digits.
_SPELLINGS = np.array([bytes([byte]) if byte in _PLAIN else b"\\%03o" % byte for byte in range(256)], "S4")


def declaration(name: str) -> str:
    return f"static _Alignas(64) const uint8_t {EMBEDDED}[{name}_WEIGHTS_BYTES + 1]"


def embed_weights(folder: Path, name: str) -> None:
    """As a string, which compilers read many times faster than a list of numbers."""
    path = folder / f"{name}.weights"
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise Error(f"{size:,} bytes of weights are more than the {_MOST_BYTES:,} that a compiler can embed")
    with path.open("rb") as weights, (folder / f"{name}.c").open("ab") as source:
        source.write(f"\n#ifndef RL_LEAVE_OUT_WEIGHTS\n{declaration(name)} =\n".encode())
        while block := weights.read(_LINE_BYTES * _LINES_AT_ONCE):
            spelled = _SPELLINGS[np.frombuffer(block, np.uint8)]
            lines = (spelled[start : start + _LINE_BYTES].tobytes() for start in range(0, len(block), _LINE_BYTES))
            source.writelines(b'"%s"\n' % line.translate(None, b"\0") for line in lines)
        source.write(b";\n#endif\n")
    path.unlink()
