"""Pastes the hand-written headers into one self-contained C file."""

import re

from rushlight import kernels

_INCLUDE = re.compile(r'^#include "(.*)"\n', re.MULTILINE)


class Headers:
    """Pastes each header once, after those that it includes."""

    def __init__(self) -> None:
        self.pasted: set[str] = set()

    def paste(self, path: str) -> str:
        if path in self.pasted:
            return ""
        self.pasted.add(path)
        text = kernels.read(path)
        return "".join(map(self.paste, _INCLUDE.findall(text))) + _INCLUDE.sub("", text) + "\n"

    def needed_by(self, generated: str) -> str:
        known = kernels.helper_headers()
        return "".join(self.paste(known[name]) for name in re.findall(r"\brl_\w+", generated) if name in known)
