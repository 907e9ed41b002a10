"""What `tokenizers` makes of each character, found by asking it.

Its parts follow several versions of Unicode, and Python follows another, so no outside table would match.
"""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Regex, normalizers, pre_tokenizers

COUNT = 0x110000
Mask = NDArray[np.bool_]  # by code point

_SURROGATES = range(0xD800, 0xE000)
_CHUNK = 512
_HIGHEST_MARK = "\u0345"  # Every other mark sorts ahead of it.
_DECOMPOSE, _COMPOSE = normalizers.NFD().normalize_str, normalizers.NFC().normalize_str


def _text_of(code_points: NDArray[Any]) -> str:
    return code_points.astype("<u4").tobytes().decode("utf-32-le")


@cache
def every_character() -> str:
    return _text_of(np.delete(np.arange(COUNT), _SURROGATES))


def mask_of(characters: str | list[str]) -> Mask:
    mask = np.zeros(COUNT, bool)
    mask[np.frombuffer("".join(characters).encode("utf-32-le"), "<u4")] = True
    return mask


@cache
def matching(expression: str) -> Mask:
    """Of a regular expression for one character."""
    others = normalizers.Replace(Regex(f"(?:{expression})+"), "").normalize_str(every_character())
    mask = ~mask_of(others)
    mask[_SURROGATES.start : _SURROGATES.stop] = False
    return mask


def spaces() -> Mask:
    """Unicode's White_Space, which is the same in every version."""
    return matching(r"\s")


@cache
def _visible() -> NDArray[np.int64]:
    """All that could be punctuation, a digit or part of a word: no spaces, and no planes that are private or empty."""
    code_points = np.r_[: _SURROGATES.start, _SURROGATES.stop : 0x40000, 0xE0000:0xE1000]
    return np.asarray(code_points[~spaces()[code_points]])


@cache
def punctuation() -> Mask:
    rest = pre_tokenizers.Punctuation("removed").pre_tokenize_str(text := _text_of(_visible()))
    return mask_of(text) & ~mask_of([piece for piece, _ in rest])


def _in_same_run(pre_tokenizer: Any, first: str) -> Mask:
    """For one that cuts a text into runs of two kinds, which so take turns."""
    return mask_of([piece for piece, _ in pre_tokenizer.pre_tokenize_str(first + _text_of(_visible()))[::2]])


@cache
def digits() -> Mask:
    return _in_same_run(pre_tokenizers.Digits(individual_digits=False), "0")


@cache
def word_characters() -> Mask:
    return _in_same_run(pre_tokenizers.Whitespace(), "a")


def replacements(normalize: Callable[[str], str]) -> dict[str, str]:
    """The characters that change, under a normalizer that goes a character at a time."""
    found: dict[str, str] = {}
    for start in range(0, len(every_character()), _CHUNK):
        chunk = every_character()[start : start + _CHUNK]
        if not (whole := normalize(chunk)):
            found |= dict.fromkeys(chunk, "")
        elif whole != chunk:
            found |= {each: new for each in chunk if (new := normalize(each)) != each}
    return found


def maybe_marks_or_symbols() -> Iterator[str]:
    """All but the planes of ideographs, of private use and of nothing."""
    return (chr(each) for each in (*range(0x20000), *range(0xE0000, 0xE1000)) if each not in _SURROGATES)


@cache
def combining_classes() -> NDArray[np.uint32]:
    """Numbered in their order, which is all that matters of them."""
    candidates = (each for each in maybe_marks_or_symbols() if unicodedata.category(each) in ("Mn", "Mc", "Me", "Cn"))
    whole = (each for each in candidates if _DECOMPOSE(each) == each)
    marks = [each for each in whole if _DECOMPOSE(_HIGHEST_MARK + each) == each + _HIGHEST_MARK]
    classes, ordered = np.zeros(COUNT, np.uint32), _DECOMPOSE("".join(marks))
    rises = [_DECOMPOSE(later + earlier) != later + earlier for earlier, later in pairwise(ordered)]
    classes[[*map(ord, ordered)]] = np.cumsum([1, *rises])
    return classes


@cache
def compositions() -> list[tuple[int, int, int]]:
    """Two characters, and the one that they compose to."""
    composed = {each: parts for each, parts in replacements(_DECOMPOSE).items() if _COMPOSE(parts) == each}
    starts = {each: _COMPOSE(parts[:-1]) for each, parts in composed.items()}
    return [(ord(starts[each]), ord(parts[-1]), ord(each)) for each, parts in composed.items()]
