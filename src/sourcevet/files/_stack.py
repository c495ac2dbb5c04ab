"""Several files' rows as one table, with columns matched by name and each row's place kept."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._wording import count, did_you_mean, listing, quote
from sourcevet.files import _limits
from sourcevet.files._names import find, name_key, unused
from sourcevet.files._options import Format
from sourcevet.files._paths import Delivery, PathLike, as_unicode, find_deliveries, left_out
from sourcevet.files._reading import read_sheet
from sourcevet.files._sheet import Sheet


@dataclass(frozen=True, eq=False)
class Stack:
    """`values` holds the rows of all `sheets`, in order and as they came."""

    sheets: Sequence[Sheet]
    values: pd.DataFrame
    notes: Sequence[str]

    @cached_property
    def files(self) -> NDArray[np.intp]:
        """The position in `sheets` of each row's file."""
        return np.repeat(np.arange(len(self.sheets)), [len(sheet.rows) for sheet in self.sheets])

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        return np.concatenate([sheet.rows for sheet in self.sheets])

    @property
    def filled(self) -> list[Sheet]:
        return [sheet for sheet in self.sheets if len(sheet.rows)]

    @property
    def holders(self) -> Counter[str]:
        """How many of the `filled` sheets have each column."""
        return Counter(name for sheet in self.filled for name in sheet.values.columns)

    def place(self, position: int | np.integer) -> str:
        sheet = self.sheets[self.files[position]]
        return f"{sheet.name} {sheet.unit} {self.rows[position]}"

    def only(self, rows: NDArray[np.bool_]) -> Stack:
        ends = np.cumsum([len(sheet.rows) for sheet in self.sheets])
        sheets = [
            replace(sheet, values=sheet.values[own], rows=sheet.rows[own])
            for sheet, own in zip(self.sheets, np.split(rows, ends), strict=False)
        ]
        return Stack(sheets, self.values[rows].reset_index(drop=True), self.notes)

    def located(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and then their values."""
        at = np.asarray(positions, np.intp)
        names = [as_unicode(self.sheets[file].name) for file in self.files[at]]
        places = pd.DataFrame({"file": names, "row": self.rows[at]})
        values = self.values.iloc[at].reset_index(drop=True)
        clashes = {name: unused(name, list(values.columns)) for name in places.columns}
        return pd.concat([places, values.rename(columns=clashes)], axis="columns")

    def column(self, name: str, role: str) -> str:
        """The column that `name` means. `role` says who asks for it."""
        names = list(self.values.columns)
        if (found := find(name, names)) is None:
            single = len(self.sheets) == 1
            raise no_column(self.sheets[0].name if single else "The input", names, name, role)
        return found


def no_column(where: str, names: Sequence[str], name: str, role: str) -> InputError:
    hint = did_you_mean(name, names)
    if not hint and sum(each.lstrip("-.")[:1].isdigit() for each in names) > len(names) / 2:
        hint = " It seems to have no header: add a first row that names the columns."
    elif not hint and len(names) == 1:
        hint = f" If it has more than one, name what parts them with {option('separator')}."
    return InputError(
        f"{where} has no column {quote(name)} ({role}).{hint} "
        f"Its columns are: {listing(names, 20) or 'none'}."
    )


def read_stack(
    paths: PathLike | Iterable[PathLike],
    wanted: Collection[str],
    format: Format,
    reshape: Callable[[Sheet], Sheet] = lambda sheet: sheet,
    but: Path | None = None,
) -> Stack:
    """Read the files, `but` for one that is no delivery, and `reshape` each as it is read."""
    deliveries, others = find_deliveries(paths)
    if but is not None and len(deliveries) > 1:
        deliveries = [each for each in deliveries if each.path.resolve() != but.resolve()]
    sheets, rows, first_error = [], 0, None
    for delivery in deliveries:
        try:
            plain = _read(delivery, wanted, format)
            sheet = reshape(plain)
        except InputError as error:
            if not delivery.optional or _mentions(delivery, wanted):
                raise
            first_error = first_error or error
            others.append(delivery.path)
            continue
        alone = not wanted and len(deliveries) == 1
        if delivery.optional and sheet is plain and not (alone or _has_any(sheet, wanted)):
            others.append(delivery.path)
            continue
        sheets.append(sheet)
        rows += len(sheet.rows)
        _limits.check_shape("The input", rows, sheet.values.shape[1])
    if not sheets:
        raise first_error or InputError(
            f"No file has a column named {listing(map(quote, wanted)) or 'as the label'}: read "
            f"{listing(path.name for path in others)}. Check the names."
        )
    sheets = with_shared_names(sheets)
    notes = [*left_out(others), *(note for sheet in sheets for note in sheet.notes)]
    return Stack(sheets, joined(sheets, rows), notes)


def _read(delivery: Delivery, wanted: Collection[str], format: Format) -> Sheet:
    sheet = read_sheet(delivery.path, wanted, format)
    added = delivery.added(sheet.values)
    return replace(sheet, values=sheet.values.assign(**added)) if added else sheet


def _has_any(sheet: Sheet, wanted: Collection[str]) -> bool:
    return any(find(name, list(sheet.values.columns)) for name in wanted)


def _mentions(delivery: Delivery, wanted: Collection[str]) -> bool:
    """Whether a file that could not be read starts like a delivery, and not like a read-me."""
    with delivery.path.open("rb") as file:
        start = file.read(100_000).replace(b"\0", b"").lower()
    first = start.partition(b"\n")[0]
    named = [name.lower().encode(errors="replace") in first for name in wanted]
    return bool(named and all(named)) or re.match(rb"\s*\[\s*\{", start) is not None


def with_shared_names(sheets: list[Sheet]) -> list[Sheet]:
    """Spell each column's name as most files do. Names that one file tells apart stay apart."""
    headers = Counter(tuple(sheet.values.columns) for sheet in sheets)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    apart = set()
    for header, files in headers.items():
        keys = list(map(name_key, header))
        apart |= {key for key, times in Counter(keys).items() if times > 1}
        for key, name in zip(keys, header, strict=True):
            spellings[key][name] += files
    usual = {
        name: name if key in apart else names.most_common(1)[0][0]
        for key, names in spellings.items()
        for name in names
    }
    if all(name == spelling for name, spelling in usual.items()):
        return sheets
    return [replace(sheet, values=sheet.values.rename(columns=usual)) for sheet in sheets]


def joined(sheets: Sequence[Sheet], rows: int) -> pd.DataFrame:
    frames = [sheet.values for sheet in sheets if len(sheet.rows)] or [sheets[0].values]
    if len(frames) == 1:
        return frames[0]
    types = column_types(frames)
    _limits.check_shape(f"The input, with {count(len(sheets), 'file')} joined,", rows, len(types))
    # A common type would round long ids to floats.
    mixed = {name for name, kinds in types.items() if len(kinds) > 1}
    if mixed:
        frames = [f.astype(dict.fromkeys(mixed.intersection(f.columns), object)) for f in frames]
    return pd.concat(frames, ignore_index=True)


def column_types(frames: Iterable[pd.DataFrame]) -> dict[str, set[Any]]:
    types = defaultdict(set)
    for frame in frames:
        for name, kind in frame.dtypes.items():
            types[name].add(kind)
    return types
