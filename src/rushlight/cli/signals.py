"""Turns the signals that ask a program to stop into an exception, so that a build cleans up after itself."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import ParamSpec, TypeVar

from rushlight import host

P = ParamSpec("P")
T = TypeVar("T")
_SECONDS_BETWEEN_LOOKS = 0.05


class Stopped(BaseException):
    """Not an Exception, so that nothing takes it for a fault in the model."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        raise Stopped(number)

    # nohup asks for a signal to be ignored.
    before = {each: signal.signal(each, stop) for each in host.STOP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    except Exception:
        if received:  # An import that is cut short may report that as an error of its own.
            raise Stopped(received[0]) from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interruptibly(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Python handles a signal only on the main thread, and not inside C. So that thread only waits."""
    result = Future[T]()

    def do() -> None:
        try:
            result.set_result(work(*args, **kwargs))
        except BaseException as error:
            result.set_exception(error)

    (worker := Thread(target=do, daemon=True)).start()
    while worker.is_alive():
        worker.join(_SECONDS_BETWEEN_LOOKS)  # On Windows, no signal ends a wait.
    return result.result()
