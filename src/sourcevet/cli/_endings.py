"""How the process ends. Status 1 is for a gate that tripped, and nothing else may give it."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from sourcevet._errors import InputError
from sourcevet._wording import printable

TRIPPED, REFUSED, CRASHED = 1, 2, 70
INTERRUPTED, CLOSED_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


@contextmanager
def endings() -> Iterator[None]:
    """Turn each kind of trouble into its message and its status."""
    try:
        yield
    except (click.UsageError, click.exceptions.Exit):
        raise
    except InputError as error:
        _end(REFUSED, f"Error: {error}")
    except BrokenPipeError:
        _end(CLOSED_PIPE)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _end(REFUSED, f"Error: {where}{error.strerror or error}.")
    except MemoryError:
        _end(REFUSED, "Error: Out of memory. Use fewer rows, or --ignore some columns.")
    except KeyboardInterrupt:
        _end(INTERRUPTED, "\nStopped.")
    except Exception:
        _end(CRASHED, f"{traceback.format_exc()}This is a fault in sourcevet. Please report it.")


def _end(status: int, message: str = "") -> NoReturn:
    last = "".join(f"{printable(line)}\n" for line in message.split("\n")) if message else ""
    for stream, text in ((sys.stdout, ""), (sys.stderr, last)):
        try:
            stream.write(text)
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise SystemExit(status)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that no draft or worker is left behind."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    caught = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]

    def stop(number: int, _frame: object) -> None:
        for each in caught:  # `timeout` sends two, and the second must not cut the tidying short
            signal.signal(each, signal.SIG_IGN)
        raise SystemExit(128 + number)

    for number in caught:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
