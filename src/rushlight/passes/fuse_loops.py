"""Groups pointwise calls with the pointwise call or reduction that reads them, so that one loop does them all."""

from rushlight.ir.grouping import Grouping
from rushlight.ir.nodes import Call, Function, Value, values_in
from rushlight.ops.elements import loop_shape
from rushlight.ops.registry import POINTWISE, REDUCTIONS

_LARGEST_GROUP = 32


def fuse_loops(function: Function) -> Function:
    grouping = Grouping(function)
    root_of: dict[Value, Call] = {}
    groups: dict[Call, list[Call]] = {}
    for call in reversed(function.body):
        if call.callee not in POINTWISE and call.callee not in REDUCTIONS:
            continue
        root, *others = {root_of.get(user) for user in grouping.users[call]}
        if others or root is None or len(groups[root]) == _LARGEST_GROUP or not _fits_in(call, root):
            root = call
        root_of[call] = root
        groups.setdefault(root, []).insert(0, call)
    for root, calls in groups.items():
        grouping.add(calls, [root])
    return grouping.grouped("loop")


def _fits_in(call: Call, root: Call) -> bool:
    """A broadcast result would be computed again for each copy, which is free only if it reads no tensor."""
    if call.callee not in POINTWISE:
        return False
    return call.tensor_type.count == loop_shape(root).count or not any(values_in(call.args))
