"""NAME_seed, which only a library with noise has."""

from collections.abc import Sequence

from rushlight.emit.template import fill

ON_INIT = "    {name}_seed(context, 0);\n"


def declaration(name: str) -> str:
    return "\n" + fill("seed.h", name=name)


def definition(name: str, offsets: Sequence[int]) -> str:
    """`offsets` says where in the memory the seed and the count of draws are."""
    seed_offset, draws_offset = offsets
    return fill("seed.c", name=name, seed_offset=seed_offset, draws_offset=draws_offset).rstrip()
