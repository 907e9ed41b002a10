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
# Each of these stands for the keys that have this in their names. The other aliases stand for every backend.
_PARTIAL_ALIASES = {
    "Autograd": "Autograd",
    "CompositeImplicitAutogradNestedTensor": "NestedTensor",
    "FuncTorchBatchedDecomposition": "FuncTorchBatched",
}


def parse_backends(text: str) -> set[str]:
    known = set(dispatch_keys().values())
    if text.strip() == "all":
        return known
    names = text.replace(",", " ").split() or [text]
    return {find_name(name, known, "PyTorch's list of dispatch keys") for name in names}


def kernels_by_operator(registrations: Iterable[Registration], backends: Collection[str] | None) -> dict[str, set[int]]:
    """Overloads are merged. A fallback counts as a kernel of each overload that has none for its key."""
    overloads: dict[str, list[Registration]] = defaultdict(list)
    fallbacks = []
    for each in registrations:
        if each.operator is not None:
            overloads[each.operator].append(each)
        elif each.key is None or _serves(each.key, backends or _EVERYDAY_FALLBACKS):
            fallbacks.append(each)
    kernels: dict[str, set[int]] = defaultdict(set)
    for overload, own in overloads.items():
        keys = {each.key for each in own if each.key is not None}
        kept = _kept_keys(overload, keys, backends)
        kernels[without_overload(overload)].update(
            *(each.symbols for each in own if each.key is None or each.key in kept),
            *(each.symbols for each in fallbacks if each.key not in keys),
        )
    return kernels


def _kept_keys(operator: str, keys: set[str], backends: Collection[str] | None) -> set[str]:
    is_aten = operator.startswith("aten::")
    if backends is None:
        return {key for key in keys if not (is_aten and _MODE.match(key))}
    kept = {key for key in keys if _serves(key, backends)}
    if is_aten:
        return kept
    # An extension's autograd kernel is no mere wrapper on a backend that has no other kernel: it does all the work.
    for backend in backends:
        if not any(_serves(key, [backend]) for key in keys - {"BackendSelect"}):
            own = f"Autograd{backend}"
            kept |= keys & {"Autograd", "ADInplaceOrView", own if own in dispatch_keys().values() else "AutogradOther"}
    return kept


def _serves(key: str, backends: Collection[str]) -> bool:
    """Whether a kernel under `key` may run for one of the backends. Every call passes through BackendSelect."""
    if key in _PARTIAL_ALIASES:
        return key in backends or any(_PARTIAL_ALIASES[key] in backend for backend in backends)
    return key in backends or key == "BackendSelect" or key.startswith("Composite")
