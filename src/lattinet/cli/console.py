"""What the user reads: plain lines, in which no text from a file can act on the terminal."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import typer

from lattinet._interrupts import interruptible
from lattinet._text import printable
from lattinet.errors import InputError, MissingExtraError

FLAGGED, FAILED, PIPE_CLOSED = 1, 2, 141
COMPILING = "Compiling for this processor. This takes a few seconds, on first use only."


def say(line: object) -> None:
    """Print a summary or a remark, on standard error."""
    _print(line, sys.stderr)


def show(line: object = "") -> None:
    """Print a line of the result, on standard output."""
    _print(line, sys.stdout)


def _print(line: object, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def announce_compiling() -> None:
    """Say why the command waits, when it first has to compile a loop."""
    log = logging.getLogger("lattinet.compile")

    def announce(record: logging.LogRecord) -> bool:
        log.setLevel(logging.INFO)
        say(COMPILING)
        return False

    log.setLevel(logging.DEBUG)
    log.addFilter(announce)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Turn each warning into one line, and any failure into one line and status 2."""
    seen = set()

    def warn(message: object, *place: object) -> None:
        if (text := " ".join(str(message).split())) not in seen:
            seen.add(text)
            say(f"Warning: {text}")

    try:
        with warnings.catch_warnings(), interruptible():
            warnings.showwarning = warn  # type: ignore[assignment]
            yield
        sys.stdout.flush()
    except (typer.Exit, typer.Abort, typer.TyperException):
        raise
    except BrokenPipeError:
        _discard_output()
        raise typer.Exit(PIPE_CLOSED) from None
    except Exception as error:
        if os.environ.get("LATTINET_TRACEBACK"):
            raise
        say(f"Error: {_wording(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        raise typer.Exit(FAILED) from None


def _discard_output() -> None:
    """Keep Python from trying the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _wording(error: Exception) -> str:
    text = " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a larger machine."
    if isinstance(error, InputError | MissingExtraError | OSError):
        return text
    return f"{type(error).__name__}: {text} (Set LATTINET_TRACEBACK=1 to see where it arose.)"
