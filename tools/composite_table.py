"""Rewrites runtime/selection/composites.txt from PyTorch's library. Run it on x86-64 whenever PyTorch changes."""

from dataclasses import replace
from pathlib import Path

import torch

from rushlight.deps.graph import operator_graph
from rushlight.deps.names import Patterns
from rushlight.deps.readers import read_symbols

TABLE = Path(__file__).parents[1] / "src" / "rushlight" / "runtime" / "selection" / "composites.txt"


def current_table() -> str:
    symbols = read_symbols([Path(torch.__path__[0], "lib", "libtorch_cpu.so")], Patterns())
    composites = [each for each in symbols.registrations if each.key == "CompositeImplicitAutograd"]
    graph = operator_graph(replace(symbols, registrations=composites), Patterns())
    lines = [f"# Written by tools/composite_table.py from torch {torch.__version__.partition('+')[0]}."]
    for name, callees in sorted(graph.items()):
        called = sorted(each.removeprefix("aten::") for each in callees if each.startswith("aten::"))
        if name.startswith("aten::") and called:
            lines.append(" ".join([name.removeprefix("aten::"), *called]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_text(current_table())
