"""Judges each entry in a process of its own, which may crash or hang."""

import multiprocessing
import resource
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from conformance.verdicts import Verdict

_PROCESSOR_SECONDS = 180
_WALL_SECONDS = 900  # generous, since the machine may be busy


def in_workers(judge: Callable[[str], Verdict], names: Iterable[str], jobs: int) -> Iterator[tuple[str, Verdict]]:
    """Workers are forked, so each starts with everything imported."""
    context = multiprocessing.get_context("fork")
    waiting = list(names)
    running: dict[Any, tuple[str, Any]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            name = waiting.pop(0)
            receiver, sender = context.Pipe(duplex=False)
            with sender:
                worker = context.Process(target=_work, args=(judge, name, sender), daemon=True)
                worker.start()
            running[receiver] = name, worker
        for receiver in wait(list(running)):
            name, worker = running.pop(receiver)
            yield name, _result(receiver, worker)


def _work(judge: Callable[[str], Verdict], name: str, sender: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_PROCESSOR_SECONDS, _PROCESSOR_SECONDS + 1))
    signal.alarm(_WALL_SECONDS)
    sender.send(judge(name))


def _result(receiver: Any, worker: Any) -> Verdict:
    with receiver:
        try:
            return receiver.recv()
        except EOFError:
            pass
        finally:
            worker.join()
    status = worker.exitcode
    return Verdict("crash", signal.strsignal(-status) or "" if status < 0 else f"exit status {status}")
