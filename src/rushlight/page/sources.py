"""The source lines that a page quotes."""

import tokenize
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_LARGEST_FILE = 2_000_000
_LONGEST_LINE = 240
_LINES_AROUND = 3


def excerpts(places: Iterable[tuple[str, int]]) -> dict[str, dict[int, str]]:
    """The lines at and around each (file, line), by file and then by number."""
    wanted: dict[str, set[int]] = defaultdict(set)
    for file, line in places:
        wanted[file].update(range(line - _LINES_AROUND, line + _LINES_AROUND + 1))
    return {
        file: {number: text[:_LONGEST_LINE] for number, text in enumerate(_python_lines(file), 1) if number in numbers}
        for file, numbers in wanted.items()
    }


def _python_lines(file: str) -> list[str]:
    """An archive or a program's text can name any path, and pages get shared, so nothing but Python is read."""
    try:
        path = Path(file).resolve()
        if path.suffix != ".py" or not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            return []
        with tokenize.open(path) as lines:
            return [line.rstrip() for line in lines]
    except (OSError, RuntimeError, SyntaxError, ValueError, LookupError):  # a loop of links, a NUL, a bad encoding
        return []
