"""Which module and source line a traced node came from."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.fx import Node

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_FRAMEWORK = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/", "<eval_with_key>", "<frozen")


def user_frame(frames: Sequence[tuple[str, int]]) -> tuple[str, int] | None:
    """The innermost frame of the model's own code, given a stack that may start outside the model."""
    entered = next((index for index, (file, _) in enumerate(frames) if file.startswith(_FRAMEWORK)), 0)
    own = [frame for frame in frames[entered:] if not frame[0].startswith(_FRAMEWORK)]
    return own[-1] if own else None


def source_line(node: Node) -> tuple[str, int]:
    """A model made only of PyTorch's layers has no line of its own, so it gets the layer's."""
    frames = [(file, int(line)) for file, line in _FRAME.findall(node.meta.get("stack_trace") or "")]
    own = [frame for frame in frames if not frame[0].startswith(_FRAMEWORK)]
    return (own or frames or [("", 0)])[-1]


def module_calls(node: Node) -> list[tuple[str, str]] | None:
    """(call, module path) for each module call around a node, outermost first. None if PyTorch lost them."""
    stack = node.meta.get("nn_module_stack")
    if not stack or "_empty_nn_module_stack_from_metadata_hook" in stack:
        return None
    return [(call, path) for call, (path, _) in stack.items() if path]
