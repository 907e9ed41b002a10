"""Reads the steps out of a model file, whose records runtime/c/format.h defines."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from zlib import crc32

from numpy.typing import NDArray

from rushlight import c_source
from rushlight.deps.shared_runtime import LOOP
from rushlight.model_file import Header

_FORMAT = "runtime/c/format.h"
_PLACES, _STATEMENTS = (c_source.enumeration(_FORMAT, each) for each in ("rl_place", "rl_statement_kind"))
_WORD = 8
STATEMENT_BYTES = _WORD * len(c_source.fields(_FORMAT, "rl_statement"))


def _kernel_names() -> list[str]:
    """From the C, since their records need PyTorch."""
    sources = "".join(path.read_text(encoding="utf-8") for path in c_source.ROOT.glob("kernels/*/*.h"))
    return [LOOP, "rl_bound_function", *re.findall(r"} (\w+)_args;", sources)]


class StoredStep(NamedTuple):
    kernel: str
    operator: str
    lists: set[int]  # the words at which its name, arguments and recipes start
    offsets: set[int]  # of the weights that it reads, where they are constants


class StoredSteps:
    """`steps` are those of each entry in turn. `list_bytes` has every list and text, by the word where it starts."""

    def __init__(self, contents: NDArray[Any], header: Header) -> None:
        self._words = contents[: header.size // _WORD * _WORD].view("<i8")
        self._kernels = {crc32(name.encode()): name for name in _kernel_names()}
        self.list_bytes: dict[int, int] = {}
        self.steps = [step for entry in self._list(header.entries, "rl_entry") for step in self._entry(*entry)]

    def _entry(self, name: int, inputs: int, outputs: int, statements: int) -> Iterator[StoredStep]:
        self._text(name)
        for port_name, _, _, axes in (*self._list(inputs, "rl_port"), *self._list(outputs, "rl_port")):
            self._text(port_name)
            self._list(axes, "rl_axis")
        for kind, kernel, _, _, arguments, operator in self._list(statements, "rl_statement"):
            if kind == _STATEMENTS["step"]:
                yield self._step(kernel, arguments, operator)

    def _step(self, kernel: int, arguments: int, operator: int) -> StoredStep:
        name = self._kernels.get(kernel, f"(kernel {kernel:08x})")  # A later release may have packed the file.
        step = StoredStep(name, self._text(operator), {arguments, operator}, set())
        for place, operand in self._list(arguments, "rl_argument"):
            number, is_variable = divmod(operand, 2)
            if place == _PLACES["in_file"] and not is_variable:
                step.offsets.add(number)
            elif place == _PLACES["recipe"]:
                ((_, *parts),) = self._list(number, "rl_recipe_record")
                for part in parts:
                    self._list(part, "rl_instruction")
                step.lists.update((number, *parts))
        return step

    def _list(self, start: int, record: str) -> list[list[int]]:
        width = len(c_source.fields(_FORMAT, record))
        rows: list[list[int]] = self._items(start, width * _WORD).reshape(-1, width).tolist()
        return rows

    def _text(self, start: int) -> str:
        return self._items(start, 1).tobytes().partition(b"\0")[0].decode(errors="replace")

    def _items(self, start: int, item_bytes: int) -> NDArray[Any]:
        words = -(-int(self._words[start]) * item_bytes // _WORD)
        if not 0 <= start <= start + words < len(self._words):
            raise ValueError(f"the list at word {start} does not lie in the file")
        self.list_bytes[start] = _WORD * (1 + words)
        return self._words[start + 1 : start + 1 + words]
