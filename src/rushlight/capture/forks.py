"""fork and wait. In Python a fork runs at once; in a trace it becomes a function of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

import torch

from rushlight.capture.scopes import current_scopes, in_scope
from rushlight.errors import Error
from rushlight.torch_api import replacing_jit_fork, replacing_jit_wait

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

    def traced_fork(jit_fork: Any, *args: Any, **kwargs: Any) -> Any:
        return (fork if current_scopes() else jit_fork)(*args, **kwargs)

    with replacing_jit_fork(traced_fork), replacing_jit_wait(lambda original, future: wait(future)):
        yield
