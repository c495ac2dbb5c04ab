"""The errors that users are meant to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Spelling = Callable[[str, object], str]


def _as_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


_spellings: list[Spelling] = [_as_argument]


def option(name: str, value: object = None) -> str:
    """An argument, with any `value` to give it, as the reader of a message would write it.

    `option("decimal", "comma")` is `decimal='comma'`, unless a program has said otherwise.
    """
    return spelling()(name, value)


def spelling() -> Spelling:
    return _spellings[-1]


@contextmanager
def options_spelled(own: Spelling) -> Iterator[None]:
    """Let a program that has its own names for the arguments put them in every message."""
    _spellings.append(own)
    try:
        yield
    finally:
        _spellings.remove(own)


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""
