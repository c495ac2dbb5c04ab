"""The options of the readers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sourcevet._errors import InputError
from sourcevet._table.kinds import Kind
from sourcevet._wording import quote
from sourcevet.files._paths import PathLike

LabelMap = Mapping[str, str]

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


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_sources`, which describes them."""

    label: str | None = None
    source: str | None = None
    item: str | None = None
    wide: str | None = None
    gold: PathLike | None = None
    time: str | None = None
    ignore: Iterable[str] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    task: str = "auto"
    map_labels: LabelMap = field(default_factory=dict)
    map_labels_in: Mapping[str, LabelMap] = field(default_factory=dict)
    labels_as_given: bool = False
    format: Format = field(default_factory=Format)

    @classmethod
    def of(cls, ignore: Iterable[str] = (), **given: Any) -> Options:
        """None stands for the default, and `ignore` may be a single name."""
        given["ignore"] = [ignore] if isinstance(ignore, str) else list(ignore)
        return cls(**{name: value for name, value in given.items() if value is not None})
