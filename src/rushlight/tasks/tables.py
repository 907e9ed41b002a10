"""The tables that a task keeps among the weights. c/tables.h reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rushlight import c_source

NONE = 2**32 - 1
_PAGE = 1 << c_source.constants("tasks/c/tables.h")["RL_PAGE_BITS"]


class Tables:
    """Each method stores one table, unless an equal one is there, and returns its offset."""

    def __init__(self) -> None:
        self.data = bytearray(8)  # Offset 0 stands for no table, and reads as an empty text or list.
        self._offsets: dict[tuple[bytes, int], int] = {}

    def add(self, table: bytes, alignment: int = 8) -> int:
        if (table, alignment) not in self._offsets:
            self.data += bytes(-len(self.data) % alignment)
            self._offsets[table, alignment] = len(self.data)
            self.data += table
        return self._offsets[table, alignment]

    def words(self, numbers: ArrayLike) -> int:
        return self.add(np.asarray(numbers, "<u4").tobytes())

    def listed(self, items: Sequence[Any]) -> int:
        """Numbers, or equally long rows of them, after their count."""
        return self.words(np.append(len(items), np.asarray(items, np.int64)))

    def text(self, text: bytes | str) -> int:
        encoded = text.encode() if isinstance(text, str) else text
        return self.add(len(encoded).to_bytes(4, "little") + encoded + b"\0", 4)

    def by_character(self, values: NDArray[Any]) -> int:
        numbers: dict[bytes, int] = {}
        pages = [numbers.setdefault(each.tobytes(), len(numbers)) for each in values.astype("<u4").reshape(-1, _PAGE)]
        while pages[-2:] == pages[-1:] * 2:
            pages.pop()
        index = np.array([len(pages), *(1 + len(pages) + each * _PAGE for each in pages)], "<u4")
        return self.add(index.tobytes() + b"".join(numbers))

    def pairs(self, pairs: Iterable[tuple[int, int, int]]) -> int:
        """From (left, right, joined), in order of rank. Of two with the same parts, the later counts."""
        ranked = {(left, right): (rank, joined) for rank, (left, right, joined) in enumerate(pairs)}
        return self.listed([(*parts, *ranked[parts]) for parts in sorted(ranked)])

    def trie(self, values: Mapping[bytes, int]) -> int:
        nodes, keys, depth = [b""], sorted(values), 0
        while keys := [key for key in keys if len(key) > depth]:
            depth += 1
            nodes += dict.fromkeys(key[:depth] for key in keys)
        children = Counter(node[:-1] for node in nodes[1:])
        firsts = np.cumsum([1, *(children[node] for node in nodes)])
        last_bytes = [0, *(node[-1] for node in nodes[1:]), 0]
        return self.words(np.stack([firsts << 8 | last_bytes, [*(values.get(node, NONE) for node in nodes), NONE]], 1))
