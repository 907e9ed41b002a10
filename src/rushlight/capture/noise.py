"""Gives the eager model the noise that its library draws. For that, the two must count the same draws."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch.fx import GraphModule, Node

from rushlight.errors import Error
from rushlight.ir.noise.distributions import distribution_of
from rushlight.ir.noise.stream import Stream
from rushlight.torch_api import OpOverload, TorchDispatchMode, replacing_effect_test

_UNUSUAL_SEED = 0x5EED0FC4EC4  # A model that seeds PyTorch itself is not likely to choose this one.


def keeping_unread_draws() -> AbstractContextManager[object]:
    """PyTorch would drop them from a graph, although the eager model makes them."""
    return replacing_effect_test(lambda is_impure, node, *args, **rest: _draws(node) or is_impure(node, *args, **rest))


def _draws(node: Node) -> bool:
    owner = node.graph.owning_module
    held = (getattr(owner, str(each.target), None) for each in node.all_input_nodes if each.op == "get_attr")
    inner = (each for body in held if isinstance(body, GraphModule) for each in body.graph.nodes)
    return distribution_of(node.target) is not None or any(map(_draws, inner))


@contextmanager
def drawing_from(stream: Stream) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_UNUSUAL_SEED)
        with _Drawing(stream):
            yield


class _Drawing(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, stream: Stream) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.stream, self.pytorchs_state = stream, torch.get_rng_state()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Eager control flow is compiled first, on fake tensors."""
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, OpOverload):
            return func(*(self._within(each) if callable(each) else each for each in args), **kwargs)
        if torch.Tag.nondeterministic_seeded not in func.tags:
            return func(*args, **kwargs)
        is_draw = distribution_of(func) and kwargs.get("generator") is None
        if is_draw and not torch.get_rng_state().equal(self.pytorchs_state):
            raise Error("it sets PyTorch's seed as it runs, which a library cannot follow: use library.seed instead")
        result = self.stream(func, *args, **kwargs) if is_draw else func(*args, **kwargs)
        self.pytorchs_state = torch.get_rng_state()
        return result

    def _within(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """PyTorch runs a branch or a loop with no mode on."""

        def run(*args: Any) -> Any:
            with self:
                return body(*args)

        return run
