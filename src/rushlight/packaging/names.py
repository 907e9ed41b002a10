"""Spells a model's names as other languages do."""

import re


def pascal_case(text: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", text))


def camel_case(text: str, noun: str) -> str:
    """`noun` goes before a name that starts with no letter."""
    words = pascal_case(text)
    return words[0].lower() + words[1:] if words[:1].isalpha() else noun + words
