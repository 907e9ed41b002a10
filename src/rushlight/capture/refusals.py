"""Models that no inference library could stand in for, although export may take them."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.overrides import TorchFunctionMode

from rushlight.capture.module_tree import is_scripted, tensor_identity
from rushlight.capture.spans import module_stack
from rushlight.errors import Error
from rushlight.ir.schema import split_arguments
from rushlight.torch_api import CALL, BatchNorm, OpOverload, make_dual

_DIFFERENTIATING = (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward, make_dual)


class RefusedHereError(Error):
    """Raised while the model is traced. The message goes on from "the code at this line"."""


class RefusingGradients(TorchFunctionMode):
    """Export takes the tensors that such a transform makes for constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _DIFFERENTIATING:
            raise RefusedHereError(
                "takes a derivative, as torch.func.grad and torch.autograd.grad do, and a library has no autograd: "
                "write the derivative out in operators"
            )
        return func(*args, **kwargs or {})


def refuse_scripted_calls(model: object) -> None:
    """Makes each scripted submodule refuse a call. Use it on copied state."""

    def refuse(path: str, *args: object, **kwargs: object) -> None:
        raise RefusedHereError(
            f"calls {path!r}, a TorchScript module from torch.jit.script or torch.jit.load: "
            "use the nn.Module that it was made from"
        )

    for path, module in model.named_modules() if isinstance(model, nn.Module) else ():
        if is_scripted(module):
            vars(module)[CALL] = partial(refuse, path)


def refuse_training_mode(exported: ExportedProgram) -> None:
    graphs = [module.graph for module in exported.graph_module.modules() if isinstance(module, GraphModule)]
    training = [node for graph in graphs for node in graph.nodes if _is_training(node)]
    if training:
        raise _in_training_mode([[*stack.values()][-1][0] for node in training if (stack := module_stack(node))])


def refuse_training_batch_norm(model: nn.Module) -> None:
    """In training mode it can stop the export itself, on a batch of one for instance."""
    norms = {path: each for path, each in model.named_modules() if isinstance(each, BatchNorm)}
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
    if not isinstance(node.target, OpOverload) or node.target.namespace != "aten":
        return False
    tensors, attrs = split_arguments(node.target, node.args, node.kwargs)
    if "batch_norm" in node.target.name() or "instance_norm" in node.target.name():
        keeps_statistics = len(tensors) > 3 and tensors[3] is not None
        return bool(attrs.get("training", attrs.get("use_input_stats")) and keeps_statistics)
    if "dropout" in node.target.name():
        return bool(attrs.get("train") and attrs.get("p"))
    return bool(attrs.get("dropout_p") or (attrs.get("train") and attrs.get("dropout")))


def refuse_state(updates: Collection[str], weights: Mapping[str, torch.Tensor], is_module: bool) -> None:
    """State must belong to a module, and be the only way to its own memory."""
    if updates and not is_module:
        raise Error(
            "the function modifies a tensor that outlives the call. State must be a buffer of the model: "
            "pass an nn.Module, and use register_buffer"
        )
    dense = {name: each for name, each in weights.items() if each.layout == torch.strided and each.numel()}
    for name in dense.keys() & updates:
        for other, weight in dense.items():
            if tensor_identity(weight) != tensor_identity(dense[name]) and _overlap(weight, dense[name]):
                raise Error(f"the model modifies {name!r}, which shares memory with {other!r}: .clone() one of them")


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    is_shared = a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    return is_shared and bool(np.shares_memory(a.numpy(force=True), b.numpy(force=True)))
