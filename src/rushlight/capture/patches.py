"""Replaces one of PyTorch's Python functions for a while."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any
from unittest.mock import patch

import torch


def replacing(owner: object, name: str, replacement: Callable[..., Any]) -> AbstractContextManager[object]:
    """The replacement gets the original as its first argument. Other threads still get the original."""
    original, thread = getattr(owner, name), threading.current_thread()

    @wraps(original)
    def replaced(*args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_dynamo_compiling() and threading.current_thread() is not thread:
            return original(*args, **kwargs)
        return replacement(original, *args, **kwargs)

    return patch.object(owner, name, replaced)
