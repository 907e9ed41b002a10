"""The module tree, from whatever a program still knows of it: its model, its methods, its weights or its spans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from torch import nn

from rushlight.capture.module_tree import tensor_identity
from rushlight.ir.leaves import class_name
from rushlight.ir.program import Program
from rushlight.ir.types import TensorType
from rushlight.page.graphs import Graph


@dataclass
class Module:
    """`count` includes its submodules, and a tied weight once. `methods` are numbers of graphs."""

    path: str
    cls: str = ""
    count: int = 0
    methods: list[int] = field(default_factory=list)
    weights: list[tuple[str, str]] = field(default_factory=list)


def modules_of(program: Program, graphs: Sequence[Graph]) -> list[Module]:
    """Each comes after its parent. A plain function has none."""
    tree: dict[str, Module] = {}

    def module_at(path: str) -> Module:
        return [tree.setdefault(each, Module(each)) for each in _lineage(path)][-1]

    for path, eager in program.modules[""].named_modules() if program.modules else ():
        module_at(path).cls = class_name(type(eager))
    for number, graph in enumerate(graphs):
        if graph.kind == "method":
            module = module_at(graph.module)
            module.cls = module.cls or graph.cls
            module.methods.append(number)
    for path in dict.fromkeys(card.module for graph in graphs for card in graph.cards if card.module):
        module_at(path)

    counted = set()
    for name, weight in program.weights.items():
        owner, _, attribute = name.rpartition(".")
        module_at(owner).weights.append((attribute, str(TensorType(weight.dtype, tuple(weight.shape)))))
        if not _is_parameter(program, owner, attribute):
            continue
        identity = id(weight) if weight.is_meta else tensor_identity(weight)
        for path in _lineage(owner):
            if (path, identity) not in counted:
                counted.add((path, identity))
                tree[path].count += weight.numel()
    return list(tree.values())


def _lineage(path: str) -> Iterator[str]:
    """From the top module down to the path itself."""
    names = path.split(".") if path else []
    return (".".join(names[:count]) for count in range(len(names) + 1))


def _is_parameter(program: Program, owner: str, attribute: str) -> bool:
    """Without the model itself, a buffer cannot be told from a parameter."""
    return not program.modules or isinstance(getattr(program.modules.get(owner), attribute, None), nn.Parameter)
