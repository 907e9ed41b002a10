"""Ends a run by saying what was skipped, and how to get it."""

import re
from collections import Counter

_DEBIAN_PACKAGES = {
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "arm-none-eabi-gcc": "gcc-arm-none-eabi",
    "cc": "gcc",
    "clang": "clang libclang-rt-dev",
    r"clang\+\+": "clang",
    "javac?": "default-jdk-headless",
    "kotlinc": "kotlin",
    "llvm-.*": "llvm",
    "nm|objdump|readelf": "binutils",
    "node": "nodejs",
    "qemu-(?!system).*": "qemu-user",
    "swift": "swiftlang",
    "wine": "wine wine64",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64",
}


def _package_of(program):
    return next((name for pattern, name in _DEBIAN_PACKAGES.items() if re.fullmatch(pattern, program)), program)


def summary(reasons):
    counts = Counter(each.removeprefix("Skipped: ") for each in reasons)
    lines = [f"{count:4} skipped: {reason}" for reason, count in counts.most_common()]
    programs = [found[1] for each in counts if (found := re.match(r"(\S+) is not installed", each))]
    if packages := sorted({*map(_package_of, programs)}):
        lines.append(f"To get what is missing on Debian or Ubuntu: sudo apt-get install {' '.join(packages)}")
    return lines


def pytest_terminal_summary(terminalreporter):
    for line in summary(each.longrepr[2] for each in terminalreporter.stats.get("skipped", [])):
        terminalreporter.write_line(line)
