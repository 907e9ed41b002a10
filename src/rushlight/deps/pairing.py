"""Pairs operators' names with the kernels registered under them, and with the functions that call them.

Both happen in the arguments of a few functions. Where an argument comes from the caller's own parameter, as in a
helper that registers whatever it is given, the question passes to that function's callers, and so on up.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from rushlight.deps.classes import link_virtual_calls
from rushlight.deps.code import STORE, Call, Code, Keyed, Origin, Origins, Parameter, opens_library
from rushlight.deps.names import Patterns, demangled, matcher, name_in_schema, without_parameters
from rushlight.deps.pytorch import dispatch_keys, is_bookkeeping, operator_of_stub
from rushlight.deps.search import reversed_edges
from rushlight.deps.symbols import Registration

_FALLBACK = re.compile(r"Library::_fallback\(|Dispatcher::registerFallback\(")
# The macros put the namespace and key in the names of the block's function and of its Library.
_BLOCK = re.compile(
    r"TORCH_LIBRARY_(?:IMPL_(?:static_)?init_(?P<keyed>\w+)_\d+|FRAGMENT_(?:static_)?init_(?P<fragment>\w+)_\d+"
    r"|(?:static_)?init_(?P<whole>\w+))"
)


class _Kind(Enum):
    OPEN = auto()  # constructs a torch::Library
    REGISTER = auto()
    FALLBACK = auto()
    INVOKE = auto()
    STORE = auto()


_REGISTERING = (_Kind.REGISTER, _Kind.FALLBACK)

# How many helpers may stand between a call and its constants. PyTorch's own templates are several deep, while a lookup
# of a name that is known only at run time would otherwise be chased through half of the library.
_DEEPEST = {_Kind.OPEN: 2, _Kind.REGISTER: 8, _Kind.FALLBACK: 8, _Kind.INVOKE: 3, _Kind.STORE: 4}


class _Block(NamedTuple):
    namespace: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class _Effect:
    kind: _Kind
    arguments: tuple[Origins, ...]
    source: int  # the function that has it first
    key: int | None = None  # the dispatch key that comes with the call
    depth: int = 0
    namespace: str | None = None

    def as_called(self, call: Call) -> "_Effect":
        """The same effect, in terms of the function that makes `call`."""

        def given(origin: Origin) -> Iterable[Origin]:
            if not isinstance(origin, Parameter):
                return [origin]
            return call.arguments[origin.position] if origin.position < len(call.arguments) else []

        arguments = tuple(frozenset().union(*map(given, each)) for each in self.arguments)
        return replace(self, arguments=arguments, key=self.key or call.key, depth=self.depth + 1)


def pair(code: Code, patterns: Patterns, progress: Callable[[float], None]) -> None:
    """Fills in the graph's registrations and invocations, and the references through variables and objects."""
    progress(0)
    pairing = _Pairing(code, patterns)
    pairing.run(progress)
    link_virtual_calls(code, pairing.callers)


class _Pairing:
    def __init__(self, code: Code, patterns: Patterns) -> None:
        self.code, self.graph = code, code.graph
        self.callers = reversed_edges(self.graph.references)
        self.primitives: dict[int, _Kind] = {STORE: _Kind.STORE}
        self.blocks: dict[int, _Block] = {}  # by a macro's function, and by the variable that is a Library
        self.keys: dict[int, set[str | None]] = defaultdict(set)  # each that a variable is constructed with
        self.settled: dict[int, list[_Effect]] = {}  # by the function in which all that matters is known
        self.passed_on: dict[int, list[_Effect]] = {}  # by the helper that leaves them to its callers
        self.texts: dict[int, set[str]] = defaultdict(set)  # the strings stored in each variable
        self.answered: dict[int, set[int]] = defaultdict(set)  # for each helper, who gave it arguments
        self.is_operator = matcher(patterns.operator)
        self._classify(patterns)

    def _classify(self, patterns: Patterns) -> None:
        registers, invokes = matcher(patterns.register), matcher(patterns.invoke)
        for symbol, name in enumerate(map(demangled, self.graph.names)):
            if registers(name):
                self.primitives[symbol] = _Kind.FALLBACK if _FALLBACK.search(name) else _Kind.REGISTER
            elif invokes(name):
                self.primitives[symbol] = _Kind.INVOKE
            elif opens_library(self.graph.names[symbol]):
                self.primitives[symbol] = _Kind.OPEN
            elif "TORCH_LIBRARY_" in name and (block := _block_named(name)):
                self.blocks[symbol] = block
        for symbol in self.graph.imported:
            if operator := operator_of_stub(demangled(self.graph.names[symbol])):
                self.graph.invocations[symbol] = [operator]

    def run(self, progress: Callable[[float], None]) -> None:
        waiting = {*self._callers_of(self.primitives), *self.code.writers()}
        outermost: set[int] = set()  # These are long, so each is studied once, when all of the helpers are known.
        for _ in range(max(_DEEPEST.values()) + 1):
            outermost |= {function for function in waiting if not self._may_be_helper(function)}
            waiting = self._callers_of(self._study_all(waiting - outermost, lambda done: None))
        self._study_all(outermost, progress)
        self._record()

    def _may_be_helper(self, function: int) -> bool:
        return function in self.callers and function not in self.blocks

    def _study_all(self, functions: set[int], progress: Callable[[float], None]) -> list[int]:
        """Gives those whose callers have something new to answer."""
        callees, changed = {*self.primitives, *self.passed_on}, []
        registrars = {each for each, kind in self.primitives.items() if kind in _REGISTERING}
        registrars |= {each for each, effects in self.passed_on.items() if any(e.kind in _REGISTERING for e in effects)}
        for done, function in enumerate(sorted(functions - self.primitives.keys())):
            progress(done / len(functions))
            if self._study(function, self.code.calls(function, callees, registrars)):
                changed.append(function)
        return changed

    def _callers_of(self, functions: Iterable[int]) -> set[int]:
        return {caller for function in functions for caller in self.callers.get(function, ())}

    def _study(self, function: int, calls: list[Call]) -> bool:
        settled, passed_on = list[_Effect](), list[_Effect]()
        block = self.blocks.get(function)
        for effect in self._effects(function, calls):
            if effect.kind is _Kind.OPEN:
                block = self.blocks.get(function) or self._opened(effect)
            elif effect.kind is _Kind.STORE:
                self._record_store(effect)
            elif effect.kind in _REGISTERING:
                nearest = self._block_of_library(effect) or block or _Block()
                effect = replace(effect, namespace=effect.namespace or nearest.namespace)
            is_open = self._may_be_helper(function) and self._depends_on_caller(effect)
            (passed_on if is_open else settled).append(effect)
        self.settled[function] = settled
        if not passed_on or set(passed_on) == set(self.passed_on.get(function, ())):
            return False
        self.passed_on[function] = list(dict.fromkeys(passed_on))
        return True

    def _effects(self, function: int, calls: list[Call]) -> Iterator[_Effect]:
        for call in calls:
            if call.callee in self.primitives:
                yield _Effect(self.primitives[call.callee], call.arguments, function, call.key)
            else:
                self.answered[call.callee].add(function)
                yield from (effect.as_called(call) for effect in self.passed_on[call.callee])

    def _depends_on_caller(self, effect: _Effect) -> bool:
        if effect.depth == _DEEPEST[effect.kind] or (effect.kind is _Kind.INVOKE and self._invoked(effect)):
            return False
        arguments = effect.arguments[1:] if effect.kind is _Kind.STORE else effect.arguments
        return any(isinstance(origin, Parameter) for each in arguments for origin in each)

    def _opened(self, effect: _Effect) -> _Block:
        library, *rest = effect.arguments
        origins = frozenset().union(*rest)
        names = [each for each in origins if isinstance(each, str) and each.isidentifier()]
        block = _Block(names[0] if len(names) == 1 else None)
        named = self._block_of_library(effect)
        if block.namespace and not named:
            self.blocks |= {each: block for each in _symbols(library) if self.code.is_variable(each)}
        return named or block

    def _block_of_library(self, effect: _Effect) -> _Block | None:
        library = effect.arguments[0] if effect.arguments else frozenset()
        blocks = {self.blocks[symbol] for symbol in _symbols(library) if symbol in self.blocks}
        return blocks.pop() if len(blocks) == 1 else None

    def _record(self) -> None:
        for helper, effects in self.passed_on.items():
            if helper not in self.answered:  # It is called only through a pointer.
                self.settled[helper] += effects
            elif self._is_pointed_to(helper):  # So it may be given other libraries than those seen.
                self.settled[helper] += [each for each in effects if each.kind is _Kind.REGISTER and self._names(each)]
        for effect in (each for effects in self.settled.values() for each in effects if each.kind is _Kind.OPEN):
            for variable in filter(self.code.is_variable, _symbols(effect.arguments[0])):
                self.keys[variable].add(_key_name(effect.key) if len(effect.arguments[0]) == 1 else None)
        for function, effects in sorted(self.settled.items()):
            for effect in effects:
                if effect.kind is _Kind.INVOKE:
                    self._record_invocation(function, effect)
                elif effect.kind in _REGISTERING:
                    self._record_registration(function, effect)
            for effect in effects:
                if effect.kind is _Kind.STORE and function in self.graph.invocations:
                    self._record_handle(self.graph.invocations[function], effect)

    def _is_pointed_to(self, helper: int) -> bool:
        names, others = self.graph.names, set(self.callers[helper]) - self.answered[helper] - self.primitives.keys()
        return any(not names[each].startswith(names[helper]) for each in others)  # Its cold part jumps back into it.

    def _record_handle(self, looked_up: list[str], store: _Effect) -> None:
        """Whoever uses a variable in which an operator's handle is kept may call the operator."""
        places, values = store.arguments
        if names := self._operators(values).intersection(looked_up):
            for variable in self._variables(places):
                self.graph.invocations[variable] = sorted(names.union(self.graph.invocations.get(variable, ())))

    def _record_store(self, effect: _Effect) -> None:
        places, values = effect.arguments
        for variable in self._variables(places):
            keyed = (each.symbol for each in values if isinstance(each, Keyed))
            self.graph.add_references(variable, [*_symbols(values), *keyed])
            self.texts[variable].update(each for each in values if isinstance(each, str))

    def _variables(self, places: Origins) -> list[int]:
        variables = filter(self.code.is_variable, _symbols(places))
        return [each for each in variables if not is_bookkeeping(demangled(self.graph.names[each]))]

    def _record_invocation(self, function: int, effect: _Effect) -> None:
        if names := self._invoked(effect):
            self.graph.invocations[function] = sorted(names.union(self.graph.invocations.get(function, ())))
        else:
            self._warn(effect.source, "calls an operator whose name is not a constant")

    def _invoked(self, effect: _Effect) -> set[str]:
        """The literals in the call, or else those in the tables and variables that it is given."""
        origins = frozenset().union(*effect.arguments)
        return self._operators(origins) or self._operators(cell for each in origins for cell in self._flattened(each))

    def _operators(self, origins: Iterable[Origin]) -> set[str]:
        return {name for origin in origins if isinstance(origin, str) and (name := self._operator(origin, None))}

    def _operator(self, text: str, namespace: str | None) -> str | None:
        """The operator that a string names, with its namespace and overload."""
        name = name_in_schema(text)
        if name and "::" in name:
            return name
        if name and namespace:
            return f"{namespace}::{name}"
        return text if self.is_operator(text) else None

    def _record_registration(self, function: int, effect: _Effect) -> None:
        origins = frozenset().union(*effect.arguments)
        common_key = self._key_of_library(function, effect) or _key_name(effect.key)
        kernels: dict[str | None, set[int]] = defaultdict(set)
        kernels[common_key] = {symbol for symbol in _symbols(origins) if symbol not in self.blocks}
        for each in origins:
            if isinstance(each, Keyed):
                kernels[common_key or _key_name(each.key)].add(each.symbol)
        if effect.kind is _Kind.FALLBACK:
            self.graph.registrations += [Registration(None, key, sorted(each)) for key, each in kernels.items()]
            return
        named = self._names(effect)
        if not named:
            self._warn(function, "registers an operator whose name or namespace is not a constant")
        tables = {each for each in _symbols(origins) if self._named([each], effect.namespace).keys() & named.keys()}
        for name, row in sorted(named.items()):
            for key, symbols in kernels.items():
                self.graph.registrations.append(Registration(name, key, sorted(symbols - tables | row)))

    def _key_of_library(self, function: int, effect: _Effect) -> str | None:
        """A wrong key would hide a kernel, so there is none unless the call is plainly made on one Library."""
        if not effect.arguments or len(effect.arguments[0]) != 1:
            return None
        (library,) = effect.arguments[0]
        owner = function if library == Parameter(0) else library
        if not isinstance(owner, int):
            return None
        keys = self.keys.get(owner, set())
        return self.blocks.get(owner, _Block()).key or (next(iter(keys)) if len(keys) == 1 else None)

    def _names(self, effect: _Effect) -> dict[str, set[int]]:
        """They are in the first argument that has any, and a method's own object comes last."""
        candidates = (self._named(each, effect.namespace) for each in effect.arguments[1:] + effect.arguments[:1])
        return next(filter(None, candidates), {})

    def _named(self, argument: Iterable[Origin], namespace: str | None) -> dict[str, set[int]]:
        """The names in an argument. One from a table comes with the symbols in its row."""
        rows: dict[str, set[int]] = {}
        for origin in argument:
            flat = self._flattened(origin)
            found = (self._operator(each, namespace) if isinstance(each, str) else each for each in flat)
            cells = [cell for cell in found if isinstance(cell, (int, str))]
            row: set[int] = set()
            for cell in cells if cells and isinstance(cells[0], str) else reversed(cells):
                if isinstance(cell, str):
                    row = rows.setdefault(cell, set())
                else:
                    row.add(cell)
        return rows

    def _flattened(self, origin: Origin) -> Iterable[Origin]:
        if not isinstance(origin, int):
            return [origin]
        return [*self.code.contents(origin), *sorted(self.texts.get(origin, ()))]

    def _warn(self, function: int, what: str) -> None:
        warning = f"{without_parameters(demangled(self.graph.names[function]))} {what}"
        if warning not in self.graph.warnings:
            self.graph.warnings.append(warning)


def _symbols(origins: Origins) -> list[int]:
    return [origin for origin in origins if isinstance(origin, int)]


def _key_name(number: int | None) -> str | None:
    return None if number is None else dispatch_keys().get(number)


def _block_named(name: str) -> _Block | None:
    """A lambda inside a block is named after it too, and so is each template that is given the lambda."""
    match = _BLOCK.search(name)
    if match is None or "<" in name or ")::" in name[match.end() :]:
        return None
    if not match["keyed"]:
        return _Block(match["fragment"] or match["whole"])
    # Both a namespace and a key can have underscores.
    known = [key for key in dispatch_keys().values() if match["keyed"].endswith(f"_{key}")]
    key = max(known, key=len, default=match["keyed"].rpartition("_")[2])
    return _Block(match["keyed"].removesuffix(f"_{key}"), key if known else None)
