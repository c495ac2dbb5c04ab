"""The steps of `_overlaps` on Dask workers. The client gets sums, and a bit for each row."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sourcevet._table.dask_tasks import compute, fold, shuffled, task
from sourcevet._table.kinds import Kind
from sourcevet._table.table import Progress, merged
from sourcevet.files._dask_files import Files, Part
from sourcevet.files._dataset import Dataset
from sourcevet.files._overlaps import (
    Census,
    Twins,
    counted_once,
    find_twins,
    hashed,
    shared_columns,
)
from sourcevet.files._recipe import Recipe
from sourcevet.files._sheet import Sheet

_STAGE = "Comparing files"
_PLACES = {"part": "int32", "row": "int64"}
_HASHED = {"question": "uint64", "label": "uint64", "file": "int64", "known": "bool"} | _PLACES


def without_overlaps(
    files: Files, recipe: Recipe, sample: Dataset, progress: Progress
) -> tuple[Files, list[str]]:
    """The files less the rows that a later one delivers again, and a note on those."""
    roles = recipe.roles
    if len(files.headers.sheets) == 1 or roles.source is None:
        return files, []

    def kinds_of(names: Iterable[str]) -> dict[str, Kind]:
        return {name: sample.kinds[name] for name in names}

    shared, has_items = shared_columns(files.headers, sample.X), roles.item is not None
    # A column that varies within a file in the sample is no stamp, and need not be read.
    seen = Census.of(sample._stack.files, sample.sources, sample.X[shared if has_items else []])
    kinds = kinds_of(seen.constant)
    census = fold(
        files.map(partial(_census, recipe, kinds), roles.columns(kinds)), _STAGE, progress
    )
    if not census.pairs_across:
        return files, []

    kinds = kinds_of(name for name in shared if name not in census.stamps)
    read = [*roles.columns(kinds), roles.label, roles.item]
    rows = files.map(partial(_hashed, recipe, kinds), read)
    rows = [task(_placed, each, at) for at, each in enumerate(rows)]
    found = [task(_twins, each) for each in shuffled(rows, _empty(_HASHED), "question")]
    by_part = shuffled([each[0] for each in found], _empty(_PLACES), "part")
    marks, sums = [task(_bits, each) for each in by_part], [each[1] for each in found]
    results = compute([*marks, *sums], _STAGE, progress)
    bits = {at: own for each in results[: len(marks)] for at, own in each.items()}
    if not bits or not merged(results[len(marks) :]).show_overlap(census, has_items):
        return files, []

    rest = files.without(bits)
    first = replace(files.parts[min(bits)], left_out=bits[min(bits)])
    number = files.parts[-1].positions.stop - rest.parts[-1].positions.stop
    return rest, [counted_once(number, f"{first.file} row {first.rows[first.dropped.argmax()]}")]


def _empty(types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(columns=list(types), index=pd.RangeIndex(0)).astype(types)


def _census(recipe: Recipe, kinds: dict[str, Kind], part: Part, sheet: Sheet) -> Census:
    files, sources = np.full(len(sheet.rows), part.number), recipe.roles.sources(part, sheet)
    return Census.of(files, sources, recipe.features(kinds, part, sheet))


def _hashed(recipe: Recipe, kinds: dict[str, Kind], part: Part, sheet: Sheet) -> pd.DataFrame:
    X, y = recipe.features(kinds, part, sheet), recipe.labels(part, sheet)
    ids = recipe.roles.sources(part, sheet), recipe.roles.items(part, sheet)
    return hashed(np.full(len(y), part.number), X, y, *ids)


def _placed(rows: pd.DataFrame, part: int) -> pd.DataFrame:
    return rows.assign(part=part, row=np.arange(len(rows))).astype(_HASHED)


def _twins(rows: pd.DataFrame) -> tuple[pd.DataFrame, Twins]:
    rows = rows.sort_values(list(_PLACES))
    twins, sums = find_twins(rows)
    return rows.loc[twins, list(_PLACES)], sums


def _bits(twins: pd.DataFrame) -> dict[int, bytes]:
    by_part = twins.groupby("part")["row"]
    return {int(at): np.packbits(np.bincount(rows) > 0).tobytes() for at, rows in by_part}
