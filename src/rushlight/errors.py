"""The errors that a user can cause."""

import contextlib
import errno
import io
import logging
import re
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


class UnsuitedProcessorError(Error):
    """A library needs instructions that this processor lacks."""


class UnknownNameError(Error, KeyError):
    def __str__(self) -> str:
        """KeyError's own would quote the message."""
        return str(self.args[0])


class OutOfMemoryError(Error, MemoryError):
    pass


class Note(UserWarning):
    """Something about a build that succeeded, which the user should know."""


def first_line(error: BaseException) -> str:
    """A foreign exception as one line, for quoting in a message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, what it was raised from, and so on."""
    while error is not None:
        yield error
        error = error.__cause__


@contextlib.contextmanager
def reporting_lack_of_memory() -> Iterator[None]:
    """Any step can run out of it, and would blame whatever it was working on."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except Exception as error:
        if not (lack := [each for each in causes(error) if _is_lack_of_memory(each)]):
            raise
        raise OutOfMemoryError(
            f"out of memory ({first_line(lack[-1])}). A build needs about 2.5 times the model's float32 weights, "
            "and room for a call at the bounds of its dynamic sizes"
        ) from error


def _is_lack_of_memory(error: BaseException) -> bool:
    """PyTorch's allocator, C++ and the compiler say so only in words."""
    is_said = re.search("can't allocate memory|not enough memory|std::bad_alloc|LLVM ERROR: out of memory", str(error))
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM or bool(is_said)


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
