"""Splits the text form into tokens, and knows where each stands."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from rushlight.errors import Error
from rushlight.ir.nodes import DEEPEST_NESTING

T = TypeVar("T")

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_TOKEN = re.compile(
    rf"""(?P<space>[\s\ufeff]+|\#[^\n]*)
    |(?P<string>{_STRING})
    |(?P<name>[%@$](?:[A-Za-z0-9_.]+|{_STRING}))
    |(?P<number>[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)
    |(?P<word>[A-Za-z_][A-Za-z0-9_.]*)
    |(?P<symbol>->|\*\*|[-+*/=:,()\[\]{{}}<>])
    |(?P<stray>.)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    offset: int


class Tokens:
    def __init__(self, text: str) -> None:
        self.text = text
        found = (Token(match.lastgroup or "", match[0], match.start()) for match in _TOKEN.finditer(text))
        self.all = [*(token for token in found if token.kind != "space"), *[Token("end", "", len(text))] * 2]
        self.place = 0
        self._depth = 0

    def error(self, problem: str, token: Token | None = None) -> Error:
        offset = (token or self.peek()).offset
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        return Error(f"line {line}, column {column}: {problem}")

    def unexpected(self, wanted: str) -> Error:
        found = self.peek()
        return self.error(f"expected {wanted}, found {repr(found.text[:40]) if found.text else 'the end of the text'}")

    def peek(self, ahead: int = 0) -> Token:
        return self.all[self.place + ahead]

    def take(self, kind: str) -> Token:
        if self.peek().kind != kind:
            raise self.unexpected(f"a {kind}")
        self.place += 1
        return self.peek(-1)

    def accept(self, text: str) -> bool:
        is_next = self.peek().text == text
        self.place += is_next
        return is_next

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(repr(text))

    def integer(self) -> int:
        if not self.peek().text.isdigit() or len(self.peek().text) > 20:
            raise self.unexpected("a whole number of at most 20 digits")
        return int(self.take("number").text)

    def string(self) -> str:
        token = self.take("string")
        return self._unquoted(token.text, token)

    def name(self, sigil: str) -> str:
        if not self.peek().text.startswith(sigil):
            raise self.unexpected(f"a name that starts with {sigil}")
        token = self.take("name")
        return self._unquoted(token.text[1:], token) if token.text[1] in "'\"" else token.text[1:]

    def _unquoted(self, text: str, token: Token) -> str:
        try:
            return str(ast.literal_eval(text))
        except (SyntaxError, ValueError) as error:
            raise self.error("this string has a bad escape", token) from error

    def items(self, brackets: str, item: Callable[[], T]) -> tuple[T, ...]:
        """Items between a pair of brackets, with commas between them and perhaps after them."""
        self.expect(brackets[0])
        found = []
        with self.nested():
            while not self.accept(brackets[1]):
                found.append(item())
                if not self.accept(",") and self.peek().text != brackets[1]:
                    raise self.unexpected(f"',' or {brackets[1]!r}")
        return tuple(found)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > DEEPEST_NESTING + 2:  # The innermost function still needs brackets for a call and a tuple.
            raise self.error(f"brackets and functions nest more than {DEEPEST_NESTING} deep")
        yield
        self._depth -= 1
