"""One stage of a tokenizer, as c/text/stage.h has it, and the stages that several parts of a tokenizer use."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rushlight import c_source
from rushlight.tasks.tables import Tables
from rushlight.tasks.tokenizer import automata, characters
from rushlight.tasks.tokenizer.automata import Pattern

C = {name.removeprefix("RL_"): each for name, each in c_source.constants("tasks/c/text.h").items()}
_TABLES = 5

Spec = Mapping[str, Any]  # a part of tokenizer.json


class Stage(NamedTuple):
    """For each byte of its text, it needs `growth` bytes of scratch, and hands on a text of up to `expansion`."""

    kind: str
    tables: tuple[int, ...]
    flags: int = 0
    growth: int = 0
    expansion: int = 1

    def words(self) -> list[int]:
        return [C[self.kind], self.growth, self.flags, *self.tables, *[0] * (_TABLES - len(self.tables))]


def parts_of(spec: Spec | None, key: str) -> list[Spec]:
    """Without the sequences that hold them."""
    if spec is None:
        return []
    return [part for each in spec[key] for part in parts_of(each, key)] if spec["type"] == "Sequence" else [spec]


def pattern_of(spec: Spec) -> Pattern:
    return automata.literal(spec["String"]) if "String" in spec else automata.parse(spec["Regex"])


def automaton_tables(tables: Tables, pattern: Pattern) -> tuple[int, int]:
    classes, moves = automata.automaton(pattern)
    return tables.by_character(classes), tables.words(moves)


def character_kinds(tables: Tables, with_words: bool = False) -> int:
    words = characters.word_characters() * C["IS_WORD"] if with_words else 0
    return tables.by_character(characters.spaces() * C["IS_SPACE"] + words)


def replace(tables: Tables, pattern: Pattern, content: str) -> Stage:
    growth = max(len(content.encode()), 1)
    return Stage("REPLACE", (*automaton_tables(tables, pattern), tables.text(content)), 0, growth, growth)


def prefix(tables: Tables, text: str, flags: int = 0) -> Stage:
    return Stage("PREFIX", (tables.text(text),), flags, growth=1)
