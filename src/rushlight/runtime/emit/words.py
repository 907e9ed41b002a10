"""The part of a model file that follows the weights: lists and texts, each known by the index of its first word."""

from collections.abc import Iterable, Sequence

import numpy as np


class Words:
    def __init__(self, start_bytes: int) -> None:
        self.start_bytes, self.data = start_bytes, bytearray()
        self._known: dict[bytes, int] = {}

    def list(self, items: Iterable[Sequence[int]]) -> int:
        rows = [*items]
        return self._add(len(rows), np.array([word for row in rows for word in row], "<i8").tobytes())

    def text(self, text: str) -> int:
        encoded = text.encode(errors="backslashreplace") + b"\0"
        return self._add(len(encoded), encoded + bytes(-len(encoded) % 8))

    def _add(self, count: int, content: bytes) -> int:
        """Equal ones are stored once."""
        whole = count.to_bytes(8, "little") + content
        if whole not in self._known:
            self._known[whole] = (self.start_bytes + len(self.data)) // 8
            self.data += whole
        return self._known[whole]
