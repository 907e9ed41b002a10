"""Runs the tools of the ziglang package. They are called directly, since `zig cc` would cache every build for ever."""

import subprocess
from pathlib import Path

import ziglang

from rushlight.errors import Error

ZIG = Path(ziglang.__file__).parent


def zig(*arguments: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run([ZIG / "zig", *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Error(f"{arguments[0]} failed:\n{result.stderr.strip()}")
    return result.stdout
