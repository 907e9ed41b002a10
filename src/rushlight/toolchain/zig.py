"""Runs the tools of the ziglang package. They are called directly, since `zig cc` would cache every build for ever."""

import subprocess
from pathlib import Path

import ziglang

from rushlight import host
from rushlight.errors import Error

ZIG = Path(ziglang.__file__).parent
_PROGRAM = ZIG / ("zig.exe" if host.SYSTEM == "windows" else "zig")


def run_zig(*arguments: str | Path, folder: Path | None = None, text: str = "") -> subprocess.CompletedProcess[str]:
    """`text` is the tool's standard input."""
    command = [_PROGRAM, *arguments]
    return subprocess.run(command, cwd=folder, input=text, capture_output=True, encoding="utf-8", errors="replace")


def zig(*arguments: str | Path, folder: Path | None = None) -> str:
    result = run_zig(*arguments, folder=folder)
    if result.returncode:
        raise Error(f"{arguments[0]} failed:\n{result.stderr.strip()}")
    return result.stdout
