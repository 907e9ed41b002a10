"""Export takes one example tensor, given twice, for one input. The graph then ignores the other."""

from collections import defaultdict

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node

from rushlight.errors import Error
from rushlight.torch_api import tree_leaves

_READS_NO_ELEMENT = (torch.ops.aten.sym_size.int, torch.ops.aten._assert_tensor_metadata.default)


def refuse_merged_inputs(exported: ExportedProgram, examples: object) -> None:
    """`examples` are those that it was exported with."""
    placeholders = zip(exported.graph_signature.input_specs, exported.graph.find_nodes(op="placeholder"), strict=True)
    inputs = [node for spec, node in placeholders if spec.kind == InputKind.USER_INPUT]
    by_example = defaultdict(list)
    for node, example in zip(inputs, tree_leaves(examples), strict=False):
        if isinstance(example, torch.Tensor):
            by_example[id(example)].append(node)
    for nodes in by_example.values():
        read, unread = ([node.name for node in nodes if _is_read(node) == wanted] for wanted in (True, False))
        if read and unread:
            raise Error(
                f"the model was exported with one tensor for the inputs {', '.join(node.name for node in nodes)}, so "
                f"its graph reads {read[0]} in place of {' and '.join(unread)}. Export it again with a tensor of "
                "its own for each input, as in (x, x.clone()), or pass the model itself"
            )


def _is_read(node: Node) -> bool:
    return any(user.target not in _READS_NO_ELEMENT for user in node.users)
