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


@cache
def _code_points() -> NDArray[np.uint32]:
    return np.delete(np.arange(COUNT, dtype="<u4"), _SURROGATES)


@cache
def every_character() -> str:
    return _code_points().tobytes().decode("utf-32-le")


def mask_of(characters: str | list[str]) -> Mask:
    mask = np.zeros(COUNT, bool)
    mask[[*map(ord, characters)]] = True
    return mask


def _removed_by(pre_tokenizer: Any) -> Mask:
    mask = np.ones(COUNT, bool)
    for _, (start, end) in pre_tokenizer.pre_tokenize_str(every_character()):
        mask[_code_points()[start:end]] = False
    return mask


@cache
def matching(expression: str) -> Mask:
    """Of a regular expression for one character."""
    return _removed_by(pre_tokenizers.Split(Regex(f"(?:{expression})+"), "removed"))


@cache
def spaces() -> Mask:
    return _removed_by(pre_tokenizers.WhitespaceSplit())


@cache
def punctuation() -> Mask:
    return _removed_by(pre_tokenizers.Punctuation("removed"))


def _in_same_run(pre_tokenizer: Any, first: str) -> Mask:
    """For one that cuts a text into runs of two kinds, which so take turns. It also removes spaces, or keeps them."""
    characters = np.flatnonzero(~spaces())
    mask, text = np.zeros(COUNT, bool), first + characters.astype("<u4").tobytes().decode("utf-32-le")
    for _, (start, end) in pre_tokenizer.pre_tokenize_str(text)[::2]:
        mask[characters[max(start - 1, 0) : end - 1]] = True
    return mask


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
