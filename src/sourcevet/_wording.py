"""Small pieces of English, and making strangers' text safe to print."""

from collections.abc import Iterable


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
