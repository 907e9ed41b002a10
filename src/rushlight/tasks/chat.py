"""A chat template as the text that it puts between messages, which c/chat.h puts there too.

A template is a Jinja program. It is run on every short conversation, and only what it does alike in all is kept.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from jinja2 import Environment

from rushlight import c_source
from rushlight.loader.tasks.arguments import ROLES
from rushlight.tasks.sources import Sources
from rushlight.tasks.tokenizer import characters

_C = c_source.constants("tasks/c/chat.h")
_LONGEST = 5  # messages, which take every move from every state twice over
_END = len(ROLES)
_SYSTEM, _USER, _ASSISTANT = range(_END)

Roles = Sequence[int]
Place = tuple[int, int]  # a row and a column of the table
Render = Callable[[Roles, Sequence[str]], str | None]


@dataclass(frozen=True)
class Move:
    """The text ahead of a message or after the last, and what happens to that message."""

    text: str
    trims_left: bool = False
    trims_right: bool = False
    refuses_empty: bool = False
    refused: tuple[str, ...] = ()


def _places(roles: Roles) -> list[Place]:
    rows = [0, *(role + (1 + _END if at else 1) for at, role in enumerate(roles))]
    return list(zip(rows, [*roles, _END], strict=True))


def _takes_turns(roles: Roles) -> bool:
    turns = roles[roles[0] == _SYSTEM :]
    return len(turns) % 2 == 1 and all(role == (_ASSISTANT if at % 2 else _USER) for at, role in enumerate(turns))


# From the most conversations to the fewest. Each set is all that its own moves can make.
_FAMILIES: list[Callable[[Roles], bool]] = [
    lambda roles: True,
    lambda roles: roles[-1] == _USER and _SYSTEM not in roles[1:],
    _takes_turns,
    lambda roles: _takes_turns(roles) and roles[0] == _USER,
]


def _marks(roles: Roles) -> list[str]:
    return [f"Zq{at}x" for at in range(len(roles))]


def _predicted(moves: dict[Place, Move], roles: Roles, contents: Sequence[str]) -> str:
    *before, end = (moves[each] for each in _places(roles))
    trimmed = (text.lstrip() if move.trims_left else text for move, text in zip(before, contents, strict=True))
    parts = (
        move.text + (text.rstrip() if move.trims_right else text) for move, text in zip(before, trimmed, strict=True)
    )
    return "".join(parts) + end.text


def _plain_moves(render: Render, conversations: Sequence[Roles]) -> dict[Place, Move] | None:
    """None if the template is no such table on these conversations."""
    moves: dict[Place, Move] = {}
    for roles in conversations:
        marks, padded = _marks(roles), [f" {each} " for each in _marks(roles)]
        plain = re.split(r"Zq\dx", render(roles, marks) or "")
        if len(plain) != len(roles) + 1:
            return None
        for at, place in enumerate(_places(roles)):
            if place not in moves:
                moves[place] = Move(plain[at], *(_trims(render, roles, at) if at < len(roles) else ()))
        if any(_predicted(moves, roles, each) != render(roles, each) for each in (marks, padded)):
            return None
    return moves


def _trims(render: Render, roles: Roles, at: int) -> tuple[bool, bool]:
    marks = _marks(roles)
    left, right = (render(roles, [*marks[:at], each, *marks[at + 1 :]]) for each in (f" {marks[at]}", f"{marks[at]} "))
    return left == render(roles, marks), right == render(roles, marks)


def _unquoted(source: str) -> str:
    return str(Environment().compile_expression(source)())


def _with_refusals(render: Render, moves: dict[Place, Move], conversations: Sequence[Roles], template: str) -> None:
    """A template may look for one of its own strings in a message, such as the tag that ends a model's reasoning."""
    tokens = Environment().lex(template)
    quoted = sorted({text for _, kind, source in tokens if kind == "string" and (text := _unquoted(source))})
    examples = {place: (roles, at) for roles in conversations[::-1] for at, place in enumerate(_places(roles)[:-1])}
    for place, (roles, at) in examples.items():

        def differs(text: str, roles: Roles = roles, at: int = at) -> bool:
            contents = [text if index == at else mark for index, mark in enumerate(_marks(roles))]
            return render(roles, contents) != _predicted(moves, roles, contents)

        around = (f"{start}a{end}" for start, end in product(quoted, repeat=2) if end == f"</{start[1:]}")
        refused = [text for text in quoted if any(map(differs, (f"a{text}b", f"{text}b", f"a{text}")))]
        refused += [text.rpartition("a</")[0] for text in around if differs(text)]
        moves[place] = replace(moves[place], refuses_empty=differs("") or differs(" "), refused=tuple(refused))


def _conversations() -> Iterator[Roles]:
    return (roles for count in range(1, _LONGEST + 1) for roles in product(range(_END), repeat=count))


def chat_moves(tokenizer: Any) -> dict[Place, Move] | None:
    def render(roles: Roles, contents: Sequence[str]) -> str | None:
        messages = [{"role": ROLES[role], "content": text} for role, text in zip(roles, contents, strict=True)]
        try:
            return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))
        except Exception:  # A template refuses a conversation in whatever way it likes.
            return None

    for family in _FAMILIES:
        conversations = [*filter(family, _conversations())]
        if moves := _plain_moves(render, conversations):
            _with_refusals(render, moves, conversations, tokenizer.get_chat_template())
            return moves
    return None


def add_chat(sources: Sources, moves: dict[Place, Move]) -> None:
    tables, table = sources.tables, np.zeros((1 + 2 * _END, _END + 1, 3), np.uint32)
    for place, move in moves.items():
        flags = _C["RL_LEFT"] * move.trims_left + _C["RL_RIGHT"] * move.trims_right
        flags += _C["RL_REFUSES_EMPTY"] * move.refuses_empty
        table[place] = tables.text(move.text), flags, tables.listed([*map(tables.text, move.refused)])
    spaces = characters.mask_of([*filter(str.isspace, characters.every_character())])
    sources.constants |= {"HAS_CHAT": 1, "CHAT_MOVES": tables.words(table), "CHAT_SPACES": tables.by_character(spaces)}
    sources.description |= {"has_chat": True, "chat_bytes": max(len(each.text.encode()) for each in moves.values())}
    sources.headers.append("chat.h")
