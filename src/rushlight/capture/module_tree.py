"""One name for each module and weight, however many paths lead to it."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import nn

from rushlight.capture.shims.subclass_weights import is_wrapper
from rushlight.ir.nodes import join_path
from rushlight.torch_api import ScriptedModule


def is_scripted(module: nn.Module) -> bool:
    """Such a module takes no hooks, unlike one from torch.jit.trace."""
    return isinstance(module, ScriptedModule)


def tensor_identity(tensor: torch.Tensor) -> object:
    """Equal for tied weights, even after an archive has made them separate objects."""
    if tensor.layout != torch.strided or not tensor.numel() or is_wrapper(tensor):
        return id(tensor)
    return (tensor.data_ptr(), tensor.dtype, tuple(tensor.shape), tensor.stride())


def weights_by_name(model: nn.Module) -> dict[str, torch.Tensor]:
    """Parameters and buffers, under each of their names."""
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


class ModuleTree:
    def __init__(self, model: object, weights: Mapping[str, torch.Tensor]) -> None:
        named = list(model.named_modules(remove_duplicate=False)) if isinstance(model, nn.Module) else []
        self.modules = dict(named)
        first_paths = {module: path for path, module in reversed(named)}
        self._first_path: dict[str, str] = {path: first_paths[module] for path, module in named}
        self.weights = {self.weight_name(name): tensor.detach() for name, tensor in weights.items()}
        self._aliases = defaultdict(list)
        for name, tensor in self.weights.items():
            self._aliases[tensor_identity(tensor)].append(name)

    def weight_name(self, name: str) -> str:
        """A module with two names goes by its first."""
        module, _, attribute = name.rpartition(".")
        return join_path(self._first_path.get(module, module), attribute)

    def aliases(self, name: str) -> list[str]:
        return self._aliases[tensor_identity(self.weights[self.weight_name(name)])]

    def weight_seen_from(self, module: str, name: str) -> str:
        """Export knows a tied weight by one name only; each module should read its own."""
        name = self.weight_name(name)
        aliases = [name, *self.aliases(name)]
        return max(aliases, key=lambda alias: (alias.rpartition(".")[0] == module, alias.startswith(f"{module}.")))
