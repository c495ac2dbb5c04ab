"""Small pieces of English, and making strangers' text safe to print."""

import os
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

# A likely slip is sought among this many names, by this many characters of each.
MOST_NAMES, MOST_CHARACTERS = 10_000, 100


def printable(text: object) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in whole)


def shorten(text: object, width: int = 40) -> str:
    whole = str(text)
    return printable(whole if len(whole) <= width else whole[: width - 3] + "...")


def quote(value: object) -> str:
    return f"'{shorten(value)}'"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(values: Iterable[object], most: int = 5) -> str:
    """'a, b and c', or 'a, b and 7 more' past `most`."""
    values = list(values)
    names = [shorten(value) for value in values[:most]]
    if len(values) > most:
        names.append(f"{len(values) - most:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def either(choices: Iterable[str]) -> str:
    """Two or more choices, as "a, b or c"."""
    *others, last = choices
    return f"{', '.join(others)} or {last}"


def closest(name: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The one of `names` that is most like `name`, in any case, if it is like enough."""
    keys = {each.casefold()[:MOST_CHARACTERS]: each for each in islice(names, MOST_NAMES)}
    close = get_close_matches(name.casefold()[:MOST_CHARACTERS], keys, 1, cutoff)
    return keys[close[0]] if close else None


def did_you_mean(name: str, names: Collection[str]) -> str:
    """A question to append to a message, or nothing."""
    # A single name that holds this one may be a whole header, read with the wrong separator.
    holding = (each for each in names if name in each and len(names) > 1)
    close = closest(name, names) or next(holding, None)
    return "" if close is None else f" Did you mean {quote(close)}?"


def no_such_file(path: Path) -> str:
    beside = os.listdir(path.parent) if path.parent.is_dir() else []
    return f"There is no file {path}.{did_you_mean(path.name, beside)}"
