"""The little of LLVM's syntax that the reader needs. The bundled clang prints all IR first, so one spelling holds."""

import re

NAME = r'(?:"[^"]*"|[-\w.$]++)'
GLOBAL = re.compile(rf"@({NAME})")
CALLEE = re.compile(rf"([@%]{NAME})\(")
CALLED = re.compile(rf"@({NAME})\(")
TAKEN = re.compile(rf"@({NAME})(?!\()")
VALUE = re.compile(rf"[@%]{NAME}")

_STRING = re.compile(r'(?:\[\d+ x i8\]|<\{.*?\}> <\{ \[\d+ x i8\]) c"([^"]*)"')
_ESCAPE = re.compile(r"\\([0-9A-F]{2}|\\)")
_PUNCTUATION = re.compile(r'"[^"]*"|[][(){}<>,]')

Instruction = tuple[str, str, str]  # its result, its opcode and the rest of its text


def string_in(value: str) -> str | None:
    """The text of a constant such as `[4 x i8] c"add\\00"`."""
    match = _STRING.match(value)
    if match is None:
        return None
    text = _ESCAPE.sub(lambda escape: "\\" if escape[1] == "\\" else chr(int(escape[1], 16)), match[1])
    return text.partition("\0")[0]


def operands(text: str) -> list[str]:
    """The items of a list with commas. It ends with the text, or at a bracket that it did not open."""
    items, start, depth = list[str](), 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if depth < 0:
            return [*items, text[start : mark.start()]]
        if depth == 0 and mark[0] == ",":
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]
