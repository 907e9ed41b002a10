"""Models that export, but that no inference library could stand in for."""

from collections.abc import Mapping

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import GraphModule, Node

from rushlight.capture.spans import module_stack
from rushlight.errors import Error
from rushlight.ir.schema import split_arguments


def refuse_training_mode(exported: ExportedProgram) -> None:
    graphs = [module.graph for module in exported.graph_module.modules() if isinstance(module, GraphModule)]
    training = [node for graph in graphs for node in graph.nodes if _is_training(node)]
    if training:
        raise _in_training_mode([[*stack.values()][-1][0] for node in training if (stack := module_stack(node))])


def refuse_training_batch_norm(model: nn.Module) -> None:
    """In training mode it can stop the export itself, on a batch of one for instance."""
    norms = {path: each for path, each in model.named_modules() if isinstance(each, nn.modules.batchnorm._BatchNorm)}
    if training := [path for path, norm in norms.items() if norm.training and norm.track_running_stats]:
        raise _in_training_mode(training)


def _in_training_mode(paths: list[str]) -> Error:
    modules = list(dict.fromkeys(repr(path) for path in paths if path))
    where = f" in {', '.join(modules[:3])}{' and more' * (len(modules) > 3)}" if modules else ""
    return Error(
        f"the model is in training mode: dropout or batch norm is active{where}. "
        "Call model.eval() before building or exporting it, and pass training=self.training to F.dropout"
    )


def _is_training(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload) or node.target.namespace != "aten":
        return False
    tensors, attrs = split_arguments(node.target, node.args, node.kwargs)
    if "batch_norm" in node.target.name():
        keeps_statistics = len(tensors) > 3 and tensors[3] is not None
        return bool(attrs.get("training") and keeps_statistics)
    if "dropout" in node.target.name():
        return bool(attrs.get("train") and attrs.get("p"))
    return bool(attrs.get("dropout_p") or (attrs.get("train") and attrs.get("dropout")))


def refuse_state(functional: ExportedProgram, names: Mapping[str | None, str]) -> None:
    kinds = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)
    changed = [names[spec.target] for spec in functional.graph_signature.output_specs if spec.kind in kinds]
    if changed:
        raise Error(
            f"forward modifies {', '.join(map(repr, changed))}, and state that lasts between calls is not supported. "
            "Pass the state in as an input and return its new value"
        )
