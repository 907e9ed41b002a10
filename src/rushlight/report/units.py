"""Figures as people read and type them."""

import re
from fractions import Fraction

from rushlight.errors import Error

_SIZE = re.compile(
    r"(?P<whole>\d{1,20}|[1-9]\d{0,2}(?:[,_ ]\d{3}){1,6})?(?P<fraction>\.\d{1,20})?"
    r" ?(?:(?P<prefix>[kmg])(?P<binary>i)?)?(?:b|bytes?)?",
    re.ASCII,
)


def parse_bytes(text: str) -> int:
    """1 KB is 1,000 and 1 KiB is 1,024. Without such a unit, 20.000 might mean either twenty or twenty thousand."""
    match = _SIZE.fullmatch(" ".join(text.lower().split()))
    if not match or not (match["prefix"] if match["fraction"] else match["whole"]):
        raise Error(f"{text!r} is not a size: write it as 20000, 20KB or 1.5MB")
    unit: int = (1024 if match["binary"] else 1000) ** " kmg".index(match["prefix"] or " ")
    return int(Fraction(re.sub(r"\D", "", match["whole"] or "0") + (match["fraction"] or "")) * unit)


def format_bytes(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("KB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"
