"""Rewrites the list of operators in docs/operators.md from the registry. Run it with no arguments."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from torch._ops import OpOverload

from rushlight.ops import registry

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
_GENERATED = re.compile(r"(?<=<!-- tools/operator_table.py writes this -->\n).*?(?=<!-- up to here -->)", re.DOTALL)

# An operator is listed under the first kind that it has.
_KINDS = {
    "Pointwise": registry.POINTWISE,
    "Reductions": registry.REDUCTIONS,
    "Layers, with what follows them fused in": registry.LAYERS,
    "Views, loops and kernels of their own": registry.LOWERINGS.keys() - registry.REFUSALS.keys(),
    "Spelled in other operators": {*registry.EXPANSIONS, *registry.DECOMPOSITIONS},
}


def _sections() -> Iterator[str]:
    listed: set[str] = set()
    for title, operators in _KINDS.items():
        names = {each.overloadpacket.__name__ for each in operators if isinstance(each, OpOverload)} - listed
        listed |= names
        words = (f"`{name}`" for name in sorted(names, key=lambda name: (name.strip("_"), name)))
        yield f"### {title}\n\n{textwrap.fill(', '.join(words), 120)}\n"


def current_page() -> str:
    return _GENERATED.sub(lambda _: "\n".join(["", *_sections(), ""]), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
