"""Groups calls into functions marked `composite`, whose bodies still say what they mean."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any, TypeGuard

from rushlight.ir.nodes import Call, Function, Value, Var
from rushlight.ir.rewriter import Rewriter
from rushlight.ir.walk import find_users, reads


def is_composite(callee: object, kind: str) -> TypeGuard[Function]:
    return isinstance(callee, Function) and callee.attrs.get("composite") == kind


def calls_of(call: Call) -> list[Call]:
    """A composite's body on the call's own arguments, or any other call alone."""
    if not isinstance(call.callee, Function) or "extern" in call.callee.attrs:
        return [call]
    rewriter = Rewriter()
    rewriter.inline(call.callee, call.args)
    return rewriter.body


@dataclass(frozen=True, eq=False)
class Group:
    calls: Sequence[Call]
    outputs: Sequence[Call]
    inputs: Sequence[Value]
    roles: Sequence[str]


class Grouping:
    """Collects groups of one function's calls, then rebuilds the function with a composite call for each."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.users = find_users(function)
        self._position: dict[Value, int] = {call: index for index, call in enumerate(function.body)}
        self._group_of: dict[Value, Group] = {}

    def add(self, calls: Iterable[Call], outputs: Sequence[Call], inputs: Sequence[Value] = ()) -> bool:
        """Its parameters are `inputs`, then any other free variables. `calls` may map each to its role.

        Declines if there is an `obstacle`.
        """
        members = set(calls)
        if self.obstacle(members, outputs, inputs):
            return False
        ordered = sorted(members, key=self._position.__getitem__)
        free = dict.fromkeys(value for call in ordered for value in reads(call) if value not in members)
        roles = [calls[call] for call in ordered] if isinstance(calls, Mapping) else []
        group = Group(ordered, outputs, [*inputs, *(value for value in free if value not in inputs)], roles)
        self._group_of.update(dict.fromkeys(members, group))
        return True

    def obstacle(self, calls: Collection[Call], outputs: Sequence[Call], inputs: Sequence[Value]) -> str | None:
        """Why these calls cannot become a group."""
        members = set(calls)
        if any(call in self._group_of for call in members):
            return "it overlaps another occurrence"
        if any(value in members for value in inputs):
            return "one of its inputs is computed inside it"
        if any(user not in members for call in members.difference(outputs) for user in self.users[call]):
            return "a value inside it is also read from outside"
        # Every call leads to a lone output, so a path that left the group and came back would be a cycle already.
        if len(outputs) > 1 and self._leads_back(members):
            return "grouping it would form a cycle"
        return None

    def _leads_back(self, members: set[Call]) -> bool:
        pending = [user for call in members for user in self.users[call] if user not in members]
        seen = set(pending)
        while pending:
            value = pending.pop()
            together = self._group_of[value].calls if value in self._group_of else [value]
            later = {user for call in together for user in self.users[call]} - seen
            if not later.isdisjoint(members):
                return True
            seen |= later
            pending += later
        return False

    def grouped(self, kind: str) -> Function:
        return self.replaced(
            lambda rewriter, group: rewriter.call(_closed(group, kind), *rewriter.rewritten(tuple(group.inputs)))
        )

    def replaced(self, make_call: Callable[[Rewriter, Group], Call]) -> Function:
        """With one call for each group, which gives its output, or a tuple of them."""
        rewriter = Rewriter()
        for last in self._in_order():
            if last not in self._group_of:
                rewriter.replacements[last] = rewriter.append(rewriter.copy(last))
                continue
            group = self._group_of[last]
            rewriter.span = last.span
            call = make_call(rewriter, group)
            for index, output in enumerate(group.outputs):
                result = rewriter.item(call, index) if len(group.outputs) > 1 else call
                result.name, rewriter.replacements[output] = output.name, result
        return self._function.with_body(rewriter.body, rewriter.rewritten(self._function.result))

    def _in_order(self) -> Iterator[Call]:
        """Each group's last call, and each call in no group: as they stood, unless a reader must wait for a group."""

        def place(value: Value) -> int:
            return self._position[self._group_of[value].calls[-1] if value in self._group_of else value]

        sorter: TopologicalSorter[int] = TopologicalSorter()
        for call in self._function.body:
            sorter.add(place(call), *{place(value) for value in reads(call) if value in self._position} - {place(call)})
        sorter.prepare()
        ready: list[int] = []
        while sorter.is_active():
            for index in sorter.get_ready():
                heapq.heappush(ready, index)
            sorter.done(index := heapq.heappop(ready))
            yield self._function.body[index]


def _closed(group: Group, kind: str) -> Function:
    params = [Var(value.type, "") for value in group.inputs]
    result = tuple(group.outputs) if len(group.outputs) > 1 else group.outputs[0]
    attrs = {"composite": kind} | ({"roles": tuple(group.roles)} if group.roles else dict[str, Any]())
    function = Function(params, list(group.calls), result, attrs)
    return Rewriter(replacements=dict(zip(group.inputs, params, strict=True))).function(function)
