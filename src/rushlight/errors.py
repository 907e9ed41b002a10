"""The errors that a user can cause."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator


class Error(Exception):
    """Base of every error that a user can cause. Its message says what to change."""


class UnsupportedError(Error):
    """An operator, or one use of it, cannot be compiled. The message is the reason alone."""


class CannotRunError(Error):
    """A library is sound, but nothing here can run it."""

    def __init__(self, reason: str, subject: str = "the library") -> None:
        super().__init__(f"{subject} cannot run here, as {reason}")
        self.reason = reason


class UnknownNameError(Error, KeyError):
    def __str__(self) -> str:
        """KeyError's own would quote the message."""
        return str(self.args[0])


class Note(UserWarning):
    """Something about a build that succeeded, which the user should know."""


def first_line(error: BaseException) -> str:
    """A foreign exception as one line, for quoting in a message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """PyTorch warns about its own internals, and logs tracebacks and graphs beside the errors that it raises."""
    previous = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(previous)
