"""What a user can say about files that do not say it themselves."""

from dataclasses import dataclass
from typing import Literal

from sourcevet._errors import InputError
from sourcevet._wording import quote

_CHOICES = {"decimal": ("point", "comma"), "dates": ("dmy", "mdy"), "uneven_rows": ("skip", "pad")}


@dataclass(frozen=True)
class Format:
    """How files are written. Whatever is None is found from each file, or asked for.

    `decimal` settles numbers such as 1,234, and `dates` settles dates such as 01/02/2024. Both
    outweigh what the other cells suggest.
    `header_row` counts from 1. `uneven_rows` says what to do with lines of too few or too many
    cells: 'skip' them, or 'pad' the short ones with empty cells.
    """

    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    uneven_rows: Literal["skip", "pad"] | None = None

    def __post_init__(self) -> None:
        for name, (one, other) in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, one, other):
                raise InputError(f"`{name}` is '{one}' or '{other}', not {quote(value)}.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("`header_row` counts from 1.")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"The separator must be one plain character, not {quote(mark)}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"{quote(self.encoding)} is not a text encoding. Examples: cp1251, shift_jis, gbk."
            ) from None
