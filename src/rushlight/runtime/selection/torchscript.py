"""The operators of a TorchScript file, from the source text in it. Loading the file would run its `__setstate__`."""

import re
import zipfile
import zlib
from pathlib import Path

from rushlight.errors import Error, first_line

_MOST_CODE_BYTES = 1 << 28
# A string is matched only to be passed over.
_CALL = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(?<![\w.])(?:torch|ops\.(\w+))\.(\w+)\(', re.ASCII)

# What a module may have called where torch.jit.trace records another name.
TRACED_FROM = {
    "aten::_convolution": [f"aten::{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)],
    "aten::_convolution_mode": [f"aten::conv{rank}d" for rank in (1, 2, 3)],
}


def is_torchscript(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.partition("/")[2] == "constants.pkl" for name in archive.namelist())
    except (OSError, ValueError, zipfile.BadZipFile):
        return False


def torchscript_operators(path: Path) -> set[str]:
    """Those of every method and branch. The text does not tell overloads apart."""
    try:
        with zipfile.ZipFile(path) as archive:
            sources = [each for each in archive.infolist() if re.fullmatch(r"[^/]*/code/.*\.py", each.filename)]
            if not 0 < sum(each.file_size for each in sources) <= _MOST_CODE_BYTES:
                raise Error(f"cannot read {path}: it holds {'too much' if sources else 'no'} TorchScript code")
            text = "\n".join(archive.read(each).decode(errors="replace") for each in sources)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Error(f"cannot read {path}: it is cut short or corrupt ({first_line(error)})") from error
    return {f"{namespace or 'aten'}::{name}" for namespace, name in _CALL.findall(text) if name}
