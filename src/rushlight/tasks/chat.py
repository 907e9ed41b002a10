"""A chat template as the text that it puts between messages, which c/chat.h puts there too.

A template is a Jinja program. It is run on every short conversation and on a long one, and only what it does alike in
all is kept.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from jinja2 import Environment

from rushlight.loader.tasks.arguments import ROLES
from rushlight.tasks.sources import Sources
from rushlight.tasks.tokenizer import characters

_LONGEST = 5  # messages, which take every move from every state twice over
_MANY_TURNS = 40
_END = len(ROLES)
_SYSTEM, _USER, _ASSISTANT = range(_END)
_MARK = re.compile(r"Zq\d+x")
_AWKWARD = ' \n\t Say "it\'s" \\n <b>&amp;</b> {{ é 你好 }}\r\n\n  ' + "and so on " * 3000 + "\n "

Roles = Sequence[int]
Place = tuple[int, int]  # a row and a column of the table
Render = Callable[[Roles, Sequence[str]], str | None]


@dataclass(frozen=True)
class Move:
    """The text ahead of a message or after the last, and what becomes of that message, as in rl_chat_move."""

    text: str
    left: str = ""
    right: str = ""
    cut: str = ""
    left_after_cut: str = ""
    refused: tuple[str, ...] = ()
    refuses_empty: bool = False

    def edited(self, content: str) -> str:
        if self.cut and self.cut in content:
            return content.rpartition(self.cut)[2].lstrip(self.left_after_cut).rstrip(self.right)
        return content.lstrip(self.left).rstrip(self.right)


Moves = dict[Place, Move]


@cache
def _spaces() -> str:
    return "".join(filter(str.isspace, characters.every_character()))


def _places(roles: Roles) -> list[Place]:
    rows = [0, *(role + (1 + _END if at else 1) for at, role in enumerate(roles))]
    return list(zip(rows, [*roles, _END], strict=True))


def _takes_turns(roles: Roles) -> bool:
    turns = roles[1:] if roles[0] == _SYSTEM else roles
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


def rendered(moves: Moves, roles: Roles, contents: Sequence[str]) -> str:
    *before, end = (moves[each] for each in _places(roles))
    return "".join(move.text + move.edited(text) for move, text in zip(before, contents, strict=True)) + end.text


def _with_one_message(render: Render, roles: Roles, at: int, text: str) -> str | None:
    return render(roles, [text if index == at else mark for index, mark in enumerate(_marks(roles))])


def _move(text: str, say: Callable[[str], str | None], quoted: Sequence[str]) -> Move:
    """`say` renders a conversation with this message. A template may look in that for any of its `quoted` strings."""
    plain = say("Zq99x")
    before, _, after = (plain or "").partition("Zq99x")

    def trimmed(pattern: str) -> str:
        return "".join(each for each in _spaces() if say(pattern.format(each)) == plain)

    def differs(content: str) -> bool:
        return say(content) != before + move.edited(content) + after

    move = Move(text, trimmed("{}Zq99x"), trimmed("Zq99x{}"))
    if cut := next((each for each in quoted if say(f"a{each}b{each}Zq99x") == plain), ""):
        move = replace(move, cut=cut, left_after_cut=trimmed(cut.replace("{", "{{").replace("}", "}}") + "{}Zq99x"))
    refused = [each for each in quoted if any(map(differs, (f"a{each}b", f"{each}b", f"a{each}")))]
    refused += [
        start for start, end in product(quoted, repeat=2) if end == f"</{start[1:]}" and differs(f"{start}a{end}")
    ]
    return replace(move, refused=tuple(refused), refuses_empty=differs("") or differs(" "))


def _stricter(a: Move, b: Move) -> Move:
    refused = tuple(dict.fromkeys(filter(None, (a.cut, b.cut, *a.refused, *b.refused))))
    return Move(a.text, a.left, a.right, refused=refused, refuses_empty=a.refuses_empty or b.refuses_empty)


def _table(render: Render, conversations: Sequence[Roles], quoted: Sequence[str]) -> Moves | None:
    """None if the template is no such table on these conversations."""
    texts, examples = dict[Place, str](), defaultdict[Place, list[tuple[Roles, int]]](list)
    for roles in conversations:
        between = _MARK.split(render(roles, _marks(roles)) or "")
        if len(between) != len(roles) + 1:
            return None
        for at, (place, text) in enumerate(zip(_places(roles), between, strict=True)):
            if texts.setdefault(place, text) != text:
                return None
            if roles[-1] == _USER and at < len(roles):
                examples[place].append((roles, at))
    moves = {place: Move(text) for place, text in texts.items()}
    for place, found in examples.items():
        # A template may treat the latest messages otherwise than the old ones.
        ends = (choose(found, key=lambda each: len(each[0]) - each[1]) for choose in (min, max))
        latest, oldest = (_move(texts[place], partial(_with_one_message, render, *each), quoted) for each in ends)
        moves[place] = latest if latest == oldest else _stricter(latest, oldest)
    for roles in conversations:
        contents = [_awkward(moves[place], mark) for place, mark in zip(_places(roles), _marks(roles), strict=False)]
        if rendered(moves, roles, contents) != render(roles, contents):
            return None
    return moves


def _awkward(move: Move, mark: str) -> str:
    """The hardest content that the move says that it takes."""
    content = f"a{move.cut}" * bool(move.cut) + _AWKWARD + mark + " \n"
    for each in move.refused:
        content = content.replace(each, "")
    return content


def _conversations() -> Iterator[Roles]:
    yield from (roles for count in range(1, _LONGEST + 1) for roles in product(range(_END), repeat=count))
    yield from ((*start, *(_USER, _ASSISTANT) * _MANY_TURNS, _USER) for start in ([], [_SYSTEM]))


def _quoted_in(template: str) -> list[str]:
    sources = {source for _, kind, source in Environment().lex(template) if kind == "string"}
    return sorted(filter(None, {str(Environment().compile_expression(each)()) for each in sources}))


def chat_moves(tokenizer: Any) -> Moves | None:
    def render(roles: Roles, contents: Sequence[str]) -> str | None:
        messages = [{"role": ROLES[role], "content": text} for role, text in zip(roles, contents, strict=True)]
        try:
            return str(tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))
        except Exception:  # A template refuses a conversation in whatever way it likes.
            return None

    if render([_USER], ["a"]) is None:
        return None
    quoted = _quoted_in(tokenizer.get_chat_template())
    tables = (_table(render, [*filter(family, _conversations())], quoted) for family in _FAMILIES)
    return next(filter(None, tables), None)


def add_chat(sources: Sources, moves: Moves) -> None:
    tables = sources.tables

    @cache
    def kinds(members: str) -> int:
        return tables.by_character(characters.mask_of(members)) if members else 0

    table = np.zeros((1 + 2 * _END, _END + 1, 7), np.uint32)
    for place, move in moves.items():
        cut, refused = tables.text(move.cut), tables.listed([*map(tables.text, move.refused)])
        edits = kinds(move.left), kinds(move.right), cut, kinds(move.left_after_cut)
        table[place] = tables.text(move.text), *edits, refused, move.refuses_empty
    sources.constants |= {"HAS_CHAT": 1, "CHAT_MOVES": tables.words(table), "CHAT_SPACES": kinds(_spaces())}
    sources.description |= {"has_chat": True, "chat_bytes": max(len(each.text.encode()) for each in moves.values())}
    sources.headers.append("chat.h")
