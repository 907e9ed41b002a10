"""One name for each module and weight, however many paths lead to it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import torch
from torch import nn
from torch.fx import GraphModule, Node

from rushlight.capture.shims.subclass_weights import is_wrapper
from rushlight.capture.spans import module_stack
from rushlight.ir.nodes import join_path
from rushlight.torch_api import GUARDS_MODULE, ScriptedModule


def is_scripted(module: nn.Module) -> bool:
    """Such a module takes no hooks, unlike one from torch.jit.trace."""
    return isinstance(module, ScriptedModule)


def called_modules(model: object) -> dict[str, nn.Module]:
    """Those whose calls a trace records. The branches and the checks of an exported graph are modules only in form."""
    modules = dict(model.named_modules()) if isinstance(model, nn.Module) else {}
    read = {path for path, _ in _targets(modules, "get_attr") if isinstance(modules.get(path), GraphModule)}
    plain = (
        path for path, each in modules.items() if not is_scripted(each) and path.rpartition(".")[2] != GUARDS_MODULE
    )
    return {path: modules[path] for path in plain if path not in read}


def recorded_classes(modules: Mapping[str, nn.Module]) -> dict[str, str]:
    """The class that a GraphModule was made from, where the graph that calls it remembers one."""
    calls = (
        (path, node) for path, node in _targets(modules, "call_module") if isinstance(modules.get(path), GraphModule)
    )
    return {path: cls for path, node in calls for own, cls in (module_stack(node) or {}).values() if own == node.target}


def _targets(modules: Mapping[str, nn.Module], opcode: str) -> Iterator[tuple[str, Node]]:
    for path, module in modules.items():
        if isinstance(module, GraphModule):
            yield from ((join_path(path, str(node.target)), node) for node in module.graph.find_nodes(op=opcode))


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
