"""Questions about who reads what."""

from collections import defaultdict
from collections.abc import Iterator

from rushlight.errors import Error
from rushlight.ir.nodes import Call, Function, Global, Operand, Value, Var, is_operand, values_in


class Visitor:
    """Walks a function in order. Override a method, and call the inherited one to go deeper."""

    def visit_function(self, function: Function) -> None:
        for call in function.body:
            self.visit_call(call)
        for value in values_in(function.result):
            self.visit_operand(value)

    def visit_call(self, call: Call) -> None:
        for value in operands(call):
            self.visit_operand(value)

    def visit_operand(self, value: Value) -> None:
        """Sees each read of a value. Only a function literal has anything inside."""
        if isinstance(value, Function):
            self.visit_function(value)


def all_calls(function: Function) -> Iterator[Call]:
    """Every call, those inside function literals included."""
    for call in function.body:
        yield from _calls_inside(operands(call))
        yield call
    yield from _calls_inside(values_in(function.result))


def _calls_inside(values: Iterator[Value]) -> Iterator[Call]:
    return (call for value in values if isinstance(value, Function) for call in all_calls(value))


def globals_used(function: Function) -> list[str]:
    used = [*(value for call in all_calls(function) for value in operands(call)), *values_in(function.result)]
    return [value.name for value in used if isinstance(value, Global)]


def operands(call: Call) -> Iterator[Value]:
    if isinstance(call.callee, Value):
        yield call.callee
    yield from values_in(call.args)


def reads(call: Call) -> Iterator[Value]:
    """The values that a call needs."""
    return opened(tuple(operands(call)))


def opened(operand: Operand) -> Iterator[Value]:
    """Its values, with each function literal standing for its free variables."""
    for value in values_in(operand):
        yield from _captured(value) if isinstance(value, Function) else (value,)


def free_vars(function: Operand) -> list[Value]:
    """What a value needs from outside itself, in order of first use.

    For a function, those are the parameters and results of the functions around it that it reads. Any other value,
    or a tuple, stands for the whole expression that computes it, and needs the parameters that this starts from.
    """
    if isinstance(function, Function):
        return _captured(function)
    if not is_operand(function):
        raise Error(f"free_vars takes a value, such as program.entry, or a tuple, not a {type(function).__name__}")
    seen, pending = dict[Value, None](), [*opened(function)][::-1]
    while pending:  # A chain of calls can be longer than Python's stack is deep.
        if (value := pending.pop()) not in seen:
            seen[value] = None
            pending += [*reads(value)][::-1] if isinstance(value, Call) else ()
    return [value for value in seen if isinstance(value, Var)]


def _captured(function: Function) -> list[Value]:
    bound = {*function.params, *function.body}
    needed = [*(value for call in function.body for value in reads(call)), *opened(function.result)]
    return [value for value in dict.fromkeys(needed) if isinstance(value, Var | Call) and value not in bound]


def find_users(function: Function) -> defaultdict[Value, list[Value]]:
    """The calls that read each value, once for each read. The function itself reads its result."""
    users: defaultdict[Value, list[Value]] = defaultdict(list)
    for call in function.body:
        for value in reads(call):
            users[value].append(call)
    for value in opened(function.result):
        users[value].append(function)
    return users


def last_reads(function: Function) -> dict[Call, list[Call]]:
    """For each call, the results that nothing needs after it."""
    users, ending = find_users(function), defaultdict[Call, list[Call]](list)
    for call in function.body:
        if isinstance(last := (users[call] or [call])[-1], Call):
            ending[last].append(call)
    return ending
