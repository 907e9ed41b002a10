"""Fits buffers into a given size, where a result may lie over an operand if it starts far enough before it.

Results creep downwards along a chain of layers, until one finds room at the top again. Where that should happen
depends on what follows, so this is a beam search over the buffers in the order of their births.
"""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from rushlight.plan.views import Buffer

_BEAM = 64


class _Placed(NamedTuple):
    buffer: Buffer
    offset: int
    earlier: "_Placed | None"


_Live = tuple[tuple[Buffer, int], ...]


def fit_overlapping(
    alive: Mapping[Buffer, range], sizes: Mapping[Buffer, int], leads: Mapping[tuple[Buffer, Buffer], int], size: int
) -> dict[Buffer, int] | None:
    beam: dict[_Live, _Placed | None] = {(): None}
    order = sorted(alive, key=lambda each: alive[each].start)
    next_births = [*(alive[each].start for each in order[1:]), math.inf]
    for buffer, next_birth in zip(order, next_births, strict=True):
        options = []
        for live, placed in beam.items():
            below = {other: min(leads.get((buffer, other), sizes[buffer]), sizes[buffer]) for other, _ in live}
            barred = [(at - below[other], at + sizes[other]) for other, at in live]
            for rank, offset in enumerate(_ends_of_gaps(barred, size - sizes[buffer])):
                lasting = tuple(each for each in (*live, (buffer, offset)) if alive[each[0]].stop > next_birth)
                options.append((rank, lasting, _Placed(buffer, offset, placed)))
        # Each state's first choice comes before any second one, so that earlier choices stay open.
        options.sort(key=lambda each: each[0])
        if not (beam := dict(islice({lasting: placed for _, lasting, placed in options}.items(), _BEAM))):
            return None
    offsets, placed = {}, next(iter(beam.values()))
    while placed:
        offsets[placed.buffer], placed = placed.offset, placed.earlier
    return offsets


def _ends_of_gaps(barred: list[tuple[int, int]], highest: int) -> Iterator[int]:
    """From the top down. An offset is barred if it lies strictly between the ends of a pair."""
    ends = {0, highest, *(end for pair in barred for end in pair)}
    free = (each for each in ends if 0 <= each <= highest and not any(low < each < high for low, high in barred))
    return iter(sorted(free, reverse=True))
