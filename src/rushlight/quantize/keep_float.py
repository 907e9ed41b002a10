"""Which layers the names in `keep_float` cover."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import accumulate

from rushlight.capture.module_tree import tensor_identity
from rushlight.errors import Error
from rushlight.ir.nodes import join_path, sources_of
from rushlight.ir.program import Programs
from rushlight.quantize.roles import Role


def kept_in_float(traced: Programs, patterns: Iterable[str]) -> Callable[[Role], bool]:
    """A layer is kept if it lies in a named module, or if its weights were computed from a named one's."""
    kept, aliases = _named_paths(traced, patterns), _aliases(traced)

    def is_kept(role: Role) -> bool:
        module = role.fused.main.span.module
        for source in sources_of(role.fused.args):
            # A layer that has its own name for a tied weight goes by that name alone.
            own = [name for name in aliases[source] if module and name.rpartition(".")[0] == module]
            if any(_is_inside(name, kept) for name in own or aliases[source]):
                return True
        return _is_inside(module, kept)

    return is_kept


def _named_paths(traced: Programs, patterns: Iterable[str]) -> set[str]:
    """A name may hold wildcards."""
    paths = (path for each in traced.values() for path in (*each.methods(), *each.modules, *each.weights))
    known = sorted({prefix for path in paths for prefix in accumulate(path.split("."), join_path)})
    kept = set[str]()
    for pattern in patterns:
        if not (found := [path for path in known if path == pattern or fnmatchcase(path, pattern)]):
            nearest = [path for path in known if path.endswith(f".{pattern}")][:3] or get_close_matches(pattern, known)
            advice = f": the nearest are {', '.join(nearest)}" if nearest else ""
            raise Error(f"the model has no module {pattern!r} to keep in float{advice}")
        kept.update(found)
    for modules in (each.modules for each in traced.values()):  # One with two names computes under its first.
        inside = {module for path, module in modules.items() if _is_inside(path, kept)}
        kept.update(path for path, module in modules.items() if module in inside)
    return kept


def _aliases(traced: Programs) -> dict[str, set[str]]:
    """All the names of each weight."""
    aliases = defaultdict[str, set[str]](set)
    for program in traced.values():
        names = defaultdict[object, set[str]](set)
        for name, weight in program.weights.items():
            names[tensor_identity(weight)].add(name)
        for name, weight in program.weights.items():
            aliases[name] |= names[tensor_identity(weight)]
    return aliases


def _is_inside(path: str, modules: Container[str]) -> bool:
    return any(prefix in modules for prefix in accumulate(path.split("."), join_path))
