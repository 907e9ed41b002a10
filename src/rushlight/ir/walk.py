"""Questions about who reads what."""

from collections import defaultdict
from collections.abc import Iterator

from rushlight.ir.nodes import Call, Function, Operand, Value, Var, values_in


def all_calls(function: Function) -> Iterator[Call]:
    """Every call, those inside function literals included."""
    for call in function.body:
        for value in operands(call):
            if isinstance(value, Function):
                yield from all_calls(value)
        yield call


def operands(call: Call) -> Iterator[Value]:
    if isinstance(call.callee, Value):
        yield call.callee
    yield from values_in(call.args)


def reads(call: Call) -> Iterator[Value]:
    """The values that a call needs, with each function literal standing for its free variables."""
    return _opened(tuple(operands(call)))


def _opened(operand: Operand) -> Iterator[Value]:
    for value in values_in(operand):
        yield from free_vars(value) if isinstance(value, Function) else (value,)


def free_vars(function: Function) -> list[Value]:
    """The parameters and results from outside that a function reads, in order of first use."""
    bound = {*function.params, *function.body}
    needed = [*(value for call in function.body for value in reads(call)), *_opened(function.result)]
    return [value for value in dict.fromkeys(needed) if isinstance(value, Var | Call) and value not in bound]


def find_users(function: Function) -> defaultdict[Value, list[Value]]:
    """The calls that read each value, once for each read. The function itself reads its result."""
    users: defaultdict[Value, list[Value]] = defaultdict(list)
    for call in function.body:
        for value in reads(call):
            users[value].append(call)
    for value in _opened(function.result):
        users[value].append(function)
    return users
