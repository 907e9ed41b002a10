"""A regular expression to a deterministic automaton that ends a match where a backtracking engine would.

The structure is parsed here. Which characters a class holds is asked of the tokenizer's own engine.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import UnsupportedError
from rushlight.tasks.tokenizer import characters
from rushlight.tasks.tokenizer.characters import Mask

_MOST_STATES, _MOST_REPEATS = 4096, 64
_OPENING = re.compile(r"\((?:\?(i:|[:=!])|(?![?*]))")
_QUANTIFIER = re.compile(r"([?*+])(\??)|\{(\d+)\}|\{(\d+),(\d*)\}(\??)")
_ESCAPE = re.compile(r"\\(?:[pPx]\{[^}]*\}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|[sSdDwWhHrntfv]|[^\w])")
_IN_CLASS = re.compile(r"\\.|\[\^?\]?|.", re.DOTALL)


@dataclass(frozen=True, eq=False)
class OneOf:
    mask: Mask


@dataclass(frozen=True, eq=False)
class Ahead:
    """It reads nothing, and holds if the next character is in the mask. Where none follows, it holds if negated."""

    mask: Mask
    is_negated: bool


@dataclass(frozen=True)
class Repeat:
    part: "Pattern"
    least: int
    most: int | None
    is_lazy: bool = False


@dataclass(frozen=True)
class Either:
    """Sequences, of which the first that can match is taken."""

    options: Sequence[Sequence["Pattern"]]


Pattern = OneOf | Ahead | Repeat | Either


class Automaton(NamedTuple):
    """As rl_match_end reads them."""

    classes: NDArray[np.int64]
    moves: list[int]


def literal(text: str) -> Pattern:
    return Either([[OneOf(characters.mask_of(each)) for each in text]])


def parse(expression: str) -> Pattern:
    parser = _Parser(expression)
    pattern = parser.options(ignores_case=False)
    if parser.at < len(expression):
        raise parser.refusal()
    return pattern


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def refusal(self) -> UnsupportedError:
        return UnsupportedError(f"the regular expression {self.text!r}, at {self.text[self.at : self.at + 4]!r}")

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self.text, self.at):
            self.at = found.end()
        return found

    def options(self, ignores_case: bool) -> Either:
        options: list[list[Pattern]] = [[]]
        while self.at < len(self.text) and self.text[self.at] != ")":
            if self.text[self.at] == "|":
                self.at += 1
                options.append([])
            else:
                options[-1].append(self.repeated(self.part(ignores_case)))
        return Either(options)

    def repeated(self, part: Pattern) -> Pattern:
        if not (found := self.take(_QUANTIFIER)):
            return part
        if found[1]:
            return Repeat(part, int(found[1] == "+"), 1 if found[1] == "?" else None, bool(found[2]))
        least, most = found[3] or found[4], found[3] or found[5]
        if int(most or least) > _MOST_REPEATS:
            raise self.refusal()
        return Repeat(part, int(least), int(most) if most else None, bool(found[6]))

    def part(self, ignores_case: bool) -> Pattern:
        if not (opening := self.take(_OPENING)):
            atom = self.atom()
            if len(atom) == 1 and atom != "." and not (ignores_case and atom.lower() != atom.upper()):
                return OneOf(characters.mask_of(atom))
            return OneOf(characters.matching(f"(?i:{atom})" if ignores_case else atom))
        group = self.options(ignores_case or opening[1] == "i:")
        match opening[1], group.options:
            case "=" | "!", [[OneOf(mask)]]:
                self.at += 1
                return Ahead(mask, opening[1] == "!")
            case "=" | "!", _:
                raise self.refusal()
        self.at += 1
        return group

    def atom(self) -> str:
        start, depth = self.at, 0
        if self.text[start] == "[":
            while (depth or self.at == start) and (token := self.take(_IN_CLASS)):
                depth += token[0].startswith("[") - (token[0] == "]")
        elif not self.take(_ESCAPE):
            if self.text[start] in "\\^$(?*+{":
                raise self.refusal()
            self.at += 1
        return self.text[start : self.at]


@dataclass(eq=False)
class _Node:
    """Of the nondeterministic automaton. Earlier successors have priority, and a match ends at a node with none."""

    test: OneOf | Ahead | None = None
    successors: list["_Node"] = field(default_factory=list)


def _nodes(pattern: Pattern, then: _Node) -> _Node:
    match pattern:
        case Either(options):
            return _Node(None, [_in_order(each, then) for each in options])
        case Repeat(part, least, most, is_lazy):
            rest, order = then, -1 if is_lazy else 1
            if most is None:
                rest = _Node()
                rest.successors = [_nodes(part, rest), then][::order]
            for _ in range(least, most or 0):
                rest = _Node(None, [_nodes(part, rest), then][::order])
            return _in_order([part] * least, rest)
    return _Node(pattern, [then])


def _in_order(parts: Sequence[Pattern], then: _Node) -> _Node:
    for part in reversed(parts):
        then = _nodes(part, then)
    return then


def _masks(pattern: Pattern) -> Iterator[Mask]:
    match pattern:
        case Either(options):
            yield from (mask for parts in options for part in parts for mask in _masks(part))
        case Repeat(part):
            yield from _masks(part)
        case _:
            yield pattern.mask


def _step(state: tuple[_Node, ...], character: int | None) -> tuple[tuple[_Node, ...], bool]:
    """The nodes after a character, and whether a match ends ahead of it. A match cuts off all of lower priority."""
    following, seen, stack = dict[_Node, None](), set[_Node](), list(reversed(state))
    while stack:
        if (node := stack.pop()) in seen:
            continue
        seen.add(node)
        if not node.successors:
            return tuple(following), True
        is_in_mask = node.test is not None and character is not None and bool(node.test.mask[character])
        if isinstance(node.test, OneOf):
            following |= dict.fromkeys(node.successors * is_in_mask)
        elif node.test is None or is_in_mask != node.test.is_negated:
            stack += reversed(node.successors)
    return tuple(following), False


def _classes(pattern: Pattern) -> tuple[NDArray[np.int64], list[int | None]]:
    """The class of each character, and one character of each class."""
    masks = {id(mask): mask for mask in _masks(pattern)}.values()
    starts = np.unique(np.concatenate([[0], *(np.flatnonzero(np.diff(mask)) + 1 for mask in masks)]))
    _, first, of_run = np.unique([mask[starts] for mask in masks], return_index=True, return_inverse=True, axis=1)
    return np.repeat(of_run.ravel() + 1, np.diff(starts, append=characters.COUNT)), [None, *starts[first].tolist()]


def automaton(pattern: Pattern) -> Automaton:
    if next(_masks(pattern), None) is None:
        raise UnsupportedError("an empty pattern")
    classes, samples = _classes(pattern)
    # No move leads back to the first state, since nothing comes before this node. So 0 can mean that none follows.
    states: list[tuple[_Node, ...]] = [(_Node(None, [_nodes(pattern, _Node())]),)]
    numbers, moves = dict[tuple[_Node, ...], int]({(): 0}), list[int]()
    for number, state in enumerate(states):
        for sample in samples:
            following, is_match = _step(state, sample)
            if (is_match and not number) or len(states) > _MOST_STATES:
                raise UnsupportedError("a pattern that " + ("can match nothing" if not number else "is too large"))
            if following not in numbers:
                numbers[following] = len(states)
                states.append(following)
            moves.append(2 * numbers[following] * len(samples) + is_match)
    if _rereads(moves, len(samples)):
        raise UnsupportedError("a pattern whose time is not linear in the text")
    return Automaton(classes, moves)


def _rereads(moves: Sequence[int], class_count: int) -> bool:
    """Whether some run of one or two kinds of character is read to its end again from every place in it."""

    def reads(text: Sequence[int]) -> int:
        count = start = 0
        while start < len(text):
            state, end = 0, start + 1
            for at in range(start, len(text) + 1):
                state, is_match = divmod(moves[state + (text[at] if at < len(text) else 0)], 2)
                count, end = count + 1, at if is_match else end
                if not state:
                    break
            start = end
        return count

    kinds = {tuple(moves[each::class_count]): each for each in range(1, class_count)}.values()
    suspects = (pair for pair in product(kinds, repeat=2) if reads(pair * 16) > 4 * 32)
    return any(reads(pair * 4 * _MOST_REPEATS) > 3 * reads(pair * 2 * _MOST_REPEATS) for pair in suspects)
