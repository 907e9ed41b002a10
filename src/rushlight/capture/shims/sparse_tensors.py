"""A sparse weight is traced as a dense one, whose zeros the compiler finds again. Eager PyTorch runs the real one."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from rushlight.errors import Error
from rushlight.torch_api import DisableTorchFunction, disable_dispatch_modes, is_fake, tree_map


def is_sparse(value: object) -> bool:
    return isinstance(value, torch.Tensor) and "sparse" in str(value.layout) and not is_fake(value)


def made_dense(value: Any) -> Any:
    """Anything but a sparse tensor is left as it is."""
    if not is_sparse(value):
        return value
    dense = value.detach().to_dense()
    return nn.Parameter(dense, requires_grad=False) if isinstance(value, nn.Parameter) else dense


def refuse_compressed(exported_weights: Mapping[str, object]) -> None:
    """Tracing such a graph again aborts the process."""
    for name, each in exported_weights.items():
        if isinstance(each, torch.Tensor) and is_sparse(each) and each.layout != torch.sparse_coo:
            raise Error(
                f"{name!r} is {each.layout}, which cannot be read from an exported graph: pass the module itself"
            )


class ReadingSparseAsDense(TorchFunctionMode):
    """For the sparse tensors that the model does not hold, such as globals."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(map(is_sparse, (*args, *(kwargs or {}).values()))):
            with disable_dispatch_modes(), DisableTorchFunction():
                args, kwargs = tree_map(made_dense, (args, kwargs))
        if func is torch.Tensor.coalesce and args[0].layout == torch.strided:
            return args[0]
        return func(*args, **kwargs or {})
