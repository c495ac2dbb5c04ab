"""Match names that people spell in more than one way."""

from __future__ import annotations

import re
from collections.abc import Collection

from sourcevet._table.cells import tidy


def name_key(name: str) -> str:
    """The same for 'Blood Pressure ' and 'blood_pressure'."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", tidy(name).casefold())


def find(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that `name` means."""
    if name in names:
        return name
    key = name_key(name)
    alike = [each for each in names if name_key(each) == key]
    return alike[0] if len(alike) == 1 else None


def unused(name: str, names: Collection[str]) -> str:
    """`name`, numbered if need be so that it is none of `names`."""
    taken = set(map(name_key, names))
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if name_key(each) not in taken)
