"""fork and wait. In Python a fork runs at once; in a trace it becomes a function of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar
from unittest.mock import patch

import torch

from rushlight.capture.scopes import current_scopes, in_scope
from rushlight.errors import Error

P = ParamSpec("P")
R = TypeVar("R")


class Future(Generic[R]):
    def __init__(self, result: R) -> None:
        self._result = result

    def wait(self) -> R:
        return self._result


def fork(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
    """Says that `function(*args)` may run beside whatever comes before its `wait`."""
    return Future(in_scope({"fork": "fork"}, function, *args, **kwargs))


def wait(future: Future[R]) -> R:
    if not isinstance(future, Future | torch.Future):
        raise Error(f"wait takes what fork returned, not a {type(future).__name__}")
    return future.wait()


@contextmanager
def seeing_jit_forks() -> Iterator[None]:
    """torch.jit.fork would run its function without a trace of it. Other threads keep the real one."""
    jit_fork = torch._C.fork

    def traced_fork(*args: Any, **kwargs: Any) -> Any:
        return (fork if current_scopes() else jit_fork)(*args, **kwargs)

    with patch.object(torch._C, "fork", traced_fork), patch.object(torch._C, "wait", wait):
        yield
