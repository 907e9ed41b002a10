"""Keeps a function as one call, where tracing would otherwise show only the operators inside."""

import builtins
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar, overload
from weakref import WeakSet

from torch import nn

from rushlight.capture.eager import tensors_in
from rushlight.capture.scopes import current_scopes, in_scope
from rushlight.errors import Error, Note
from rushlight.ir.wrapped_arguments import record_arguments
from rushlight.torch_api import names_wrapped_for_fx

P = ParamSpec("P")
R = TypeVar("R")

_IS_KEPT, _NAMES = "__rushlight_wrap__", "__rushlight_wrapped_names__"


@dataclass(eq=False)
class _Names:
    """Those that one file gave to `wrap`. Its globals hold this, so the two are freed together."""

    namespace: dict[str, Any]
    names: set[str] = field(default_factory=set)


_files: WeakSet[_Names] = WeakSet()


@overload
def wrap(function: str) -> str: ...
@overload
def wrap(function: Callable[P, R]) -> Callable[P, R]: ...
def wrap(function: Any) -> Any:
    """Keeps a function as one call. A name stands for that global of the caller's file, as in torch.fx.wrap."""
    if callable(function):
        return _in_a_scope(function)
    if not isinstance(function, str):
        raise Error(f"wrap takes a function or its name, not a {type(function).__name__}")
    caller = sys._getframe(1)
    namespace = caller.f_globals
    may_follow = caller.f_locals is namespace and function.isidentifier()
    if not (may_follow or function in namespace):
        raise Error(f"wrap({function!r}) needs a global function of that name. For any other, write f = wrap(f)")
    _files.add(file := namespace.setdefault(_NAMES, _Names(namespace)))
    file.names.add(function)
    return function


def _in_a_scope(function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        if not current_scopes():
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "function")
        attrs = {"function": name, "arguments": record_arguments(function, args, kwargs)}
        return in_scope(attrs, function, *args, **kwargs)

    vars(wrapped)[_IS_KEPT] = True
    return wrapped


def kept_whole(function: Any) -> Any:
    """As in FX, a call without tensors is not recorded. Built-in functions, such as `len`, need nothing."""
    is_function = callable(function) and not isinstance(function, type | nn.Module)
    if not is_function or hasattr(function, _IS_KEPT) or getattr(function, "__module__", "") in ("builtins", "math"):
        return function
    scoped = _in_a_scope(function)

    @wraps(scoped)
    def wrapped(*args: object, **kwargs: object) -> object:
        return (scoped if current_scopes() and tensors_in((args, kwargs)) else function)(*args, **kwargs)

    return wrapped


@contextmanager
def wrapping_named_functions() -> Iterator[None]:
    """Replaces the globals that were named to `wrap` or to torch.fx.wrap."""
    ours = [(file.namespace, name) for file in _files for name in sorted(file.names)]
    with ExitStack() as undo:
        for namespace, name in (*ours, *names_wrapped_for_fx()):
            if name in namespace:
                undo.callback(namespace.__setitem__, name, namespace[name])
                namespace[name] = kept_whole(namespace[name])
        for namespace, name in ours:
            if not callable(namespace.get(name, getattr(builtins, name, None))):
                message = f"wrap({name!r}) does nothing: {namespace.get('__name__')} has no function of that name"
                warnings.warn(message, Note, stacklevel=1)
        yield
