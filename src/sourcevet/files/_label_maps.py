"""Rename labels, and read such a map as the command line spells it."""

from __future__ import annotations

import re
from collections.abc import Mapping

import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.cells import as_written, distinct, spelling_key
from sourcevet._wording import listing, quote
from sourcevet.files._names import did_you_mean

LabelMap = Mapping[str, str]


def map_labels(
    column: pd.Series, sources: pd.Series, everywhere: LabelMap, within: Mapping[str, LabelMap]
) -> tuple[pd.Series, list[str]]:
    """Rename labels, each at most once. A source's own map comes before the one for all."""
    if not everywhere and not within:
        return column, []
    check_mapped_sources(within, sources.dropna().unique().tolist())
    codes, text = distinct(column)
    keys = pd.Series(pd.array(list(map(spelling_key, text)), dtype="str").take(codes))
    mapped, notes = as_written(column), []
    for source, renames in ((None, everywhere), *within.items()):
        mine = keys if source is None else keys[sources == source]
        new = mine.map({spelling_key(str(old)): str(new) for old, new in renames.items()}).dropna()
        mapped = mapped.mask(mapped.index.isin(new.index), new.astype("str"))
        used = set(mine.unique())
        if idle := [quote(old) for old in renames if spelling_key(str(old)) not in used]:
            who = "No source has" if source is None else f"{quote(source)} has no"
            notes.append(f"{who} label {listing(idle)} to map.")
    # A cell that a file stores as a number stays one, so that it keeps its one reading.
    changed = mapped != as_written(column)
    return mapped if column.dtype == "str" else column.astype(object).mask(changed, mapped), notes


def check_mapped_sources(within: Mapping[str, LabelMap], ids: list[str]) -> None:
    for absent in sorted(within.keys() - set(ids)):
        raise InputError(
            f"There is no source {quote(absent)} to map labels in.{did_you_mean(absent, ids)} "
            f"The sources are: {listing(ids, 10)}."
        )


def parse_label_map(text: str) -> dict[str, str]:
    """Read 'OLD=NEW,OLD=NEW'. A backslash protects the next character, and <= and >= need none."""
    pairs = [[""]]
    for piece in re.findall(r"\\.|[<>]=|.", text, re.DOTALL):
        if piece == ",":
            pairs.append([""])
        elif piece == "=":
            pairs[-1].append("")
        else:
            pairs[-1][-1] += piece[1:] if piece[0] == "\\" else piece
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"{quote(text)} is not a map of labels. Write OLD=NEW, with commas between pairs, as "
            "in 'Y=yes,N=no'. Put a backslash before a comma or an equals sign inside a label."
        )
    return {old.strip(): new.strip() for old, new in pairs}
