"""Finds the operands that a call may write over, which is how a cache is updated without being copied."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import torch

from rushlight.ir.nodes import Call, Function, Value, values_in
from rushlight.ir.walk import find_users
from rushlight.plan.views import Buffer, View
from rushlight.torch_api import tree_leaves

aten = torch.ops.aten
_WRITE_BACKS: dict[object, object] = {
    aten.slice.Tensor: aten.slice_scatter.default,
    aten.select.int: aten.select_scatter.default,
}


class Readers:
    """Follows the lowering of one function, and knows which calls have yet to read each buffer."""

    def __init__(self, function: Function, views: dict[Value, Any]) -> None:
        self.users, self.views = find_users(function), views
        self.waiting: defaultdict[Buffer, set[Value]] = defaultdict(set)

    def define(self, value: Value, view: Any) -> None:
        self.views[value] = view
        for buffer in self._buffers(value):
            self.waiting[buffer].update(self.users[value])

    def reach(self, call: Call, owned: Collection[Buffer]) -> View | None:
        """Moves on to a call. Returns its first operand, if nothing else will look at what that holds now."""
        read = [buffer for value in values_in(call.args) for buffer in self._buffers(value)]
        for buffer in read:
            self.waiting[buffer].discard(call)
        view = self.views.get(call.args[0]) if call.args and isinstance(call.args[0], Value) else None
        if not isinstance(view, View) or view.buffer not in owned or read.count(view.buffer) > 1:
            return None
        chain = self._write_backs(call)
        whole = self.views[next(values_in(chain[-1].args))]
        # A view that is not dense may hold one element in several places.
        return view if self.waiting[view.buffer] <= set(chain) and whole.is_dense(whole.order()) else None

    def _write_backs(self, call: Call) -> list[Call]:
        """The call, then those that put its result back where its operand came from, as x[0, 2:].add_(1) has."""
        part = call.args[0]
        if isinstance(part, Call) and part.callee in _WRITE_BACKS:
            wanted = (_WRITE_BACKS[part.callee], (part.args[0], call), dict(part.attrs))
            for user in self.users[call]:
                if isinstance(user, Call) and (user.callee, user.args, dict(user.attrs)) == wanted:
                    return [call, *self._write_backs(user)]
        return [call]

    def _buffers(self, value: Value) -> list[Buffer]:
        held = self.views.get(value)
        return [each.buffer for each in ([held] if isinstance(held, View) else tree_leaves(held)) if each is not None]
