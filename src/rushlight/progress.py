"""Shows what a build is doing: a line that changes on a terminal, or a line for each stage in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

T = TypeVar("T")
_QUIET_SECONDS = 10  # for which a log hears nothing of a stage's parts


@dataclass
class _Display:
    show: Callable[[str], object]
    quiet_seconds: float
    stage: str = ""
    shown_at: float = 0

    def update(self, text: str) -> None:
        self.shown_at = time.monotonic()
        self.show(text)


_display: ContextVar[_Display | None] = ContextVar("display", default=None)


@contextmanager
def shown(in_logs: bool = True) -> Iterator[None]:
    """Outside of this, progress goes unseen."""
    # Tracing swaps sys.stderr for a while.
    console, display = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True), _display.get()
    with ExitStack() as stack:
        if console.is_terminal and not display:
            columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
            line = stack.enter_context(Progress(*columns, console=console, transient=True, redirect_stdout=False))
            task = line.add_task("", total=None)
            display = _Display(lambda text: line.update(task, description=text, refresh=True), 0)
        elif in_logs and not display:
            display = _Display(lambda text: console.print(f"{text}..."), _QUIET_SECONDS)
        stack.callback(_display.reset, _display.set(display))
        yield


def begin(stage: str) -> None:
    if display := _display.get():
        display.stage = stage
        display.update(stage)


def counted(parts: Sequence[T], what: str) -> Iterator[T]:
    """Goes through the parts of a stage."""
    for number, part in enumerate(parts, 1):
        if (display := _display.get()) and time.monotonic() - display.shown_at >= display.quiet_seconds:
            display.update(f"{display.stage}: {what} {number} of {len(parts)}")
        yield part
