"""Which of an operator's kernels count, by their dispatch keys."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from rushlight.deps.names import find_name, without_overload
from rushlight.deps.pytorch import dispatch_keys
from rushlight.deps.symbols import Registration

# Under these keys PyTorch wraps each of its operators for training, tracing or a transform. The wrappers call little
# in inference, but lead to the autograd engine and the JIT compiler, and so would tie every operator to forty others.
_MODE = re.compile(r"Autograd|ADInplaceOrView|Autocast|Tracer|Functionalize|Lazy|FuncTorch|Batched|Vmap|Python|PreDisp")
# An ordinary tensor can carry these keys. The other fallbacks run only in a mode.
_EVERYDAY_FALLBACKS = ("Conjugate", "Negative")


def parse_backends(text: str) -> set[str]:
    known = set(dispatch_keys().values())
    if text.strip() == "all":
        return known
    names = text.replace(",", " ").split() or [text]
    return {find_name(name, known, "PyTorch's list of dispatch keys") for name in names}


def kernels_by_operator(registrations: Iterable[Registration], backends: Collection[str] | None) -> dict[str, set[int]]:
    """Overloads are merged. A fallback counts as a kernel of each overload that has none for its key."""
    kernels: dict[str, set[int]] = defaultdict(set)
    keys: dict[str, set[str | None]] = defaultdict(set)
    fallbacks = []
    for each in registrations:
        if each.operator is not None:
            is_kept = each.key is None or _is_kept(each.operator, each.key, backends)
            kernels[without_overload(each.operator)].update(each.symbols if is_kept else ())
            keys[each.operator].add(each.key)
        elif each.key in (backends or _EVERYDAY_FALLBACKS):
            fallbacks.append(each)
    for overload, own in keys.items():
        kernels[without_overload(overload)].update(*(each.symbols for each in fallbacks if each.key not in own))
    return kernels


def _is_kept(operator: str, key: str, backends: Collection[str] | None) -> bool:
    if backends is None:
        return not (operator.startswith("aten::") and _MODE.match(key))
    if key == "CompositeImplicitAutogradNestedTensor":
        return key in backends or any("NestedTensor" in backend for backend in backends)
    is_alias = key.startswith("Composite") or (key == "Autograd" and any(each.startswith(key) for each in backends))
    return is_alias or key in backends
