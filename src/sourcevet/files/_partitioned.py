"""From Parquet files of any size to the Dask frames that `audit` takes, and back to files.

Dask is an extra, so it is imported where it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._table.encoding import MOST_LEVELS
from sourcevet._table.kinds import Kind
from sourcevet._table.table import Progress, quiet
from sourcevet._wording import count, quote
from sourcevet.files import _folders, _label_maps, _labels
from sourcevet.files._cells import distinct
from sourcevet.files._dataset import summary_lines
from sourcevet.files._features import read_features, spread
from sourcevet.files._format import Format
from sourcevet.files._habits import Context
from sourcevet.files._names import unused
from sourcevet.files._paths import PathLike
from sourcevet.files._pieces import Catalogue, Piece, catalogue
from sourcevet.files._roles import check_rows, given_kinds, ignore_unshared, role_columns
from sourcevet.files._spellings import lookalike_note
from sourcevet.files._survey import MOST_PAIRS, Recipe, Roles, Survey, gathered, map_present

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Partitioned:
    """Like a `Dataset`, but `X`, `y`, `sources` and `items` are lazy Dask frames."""

    X: Any
    y: Any
    sources: Any
    items: Any
    kinds: dict[str, Kind]
    task: str
    task_reason: str
    notes: tuple[str, ...]
    source_ids: list[str]
    _catalogue: Catalogue
    _roles: Roles

    @property
    def files(self) -> list[str]:
        return [sheet.name for sheet in self._catalogue.headers.sheets]

    def rows(self, positions: Sequence[int]) -> pd.DataFrame:
        """The file and row number of the rows at `positions`, and their values as they came."""
        from sourcevet._table.dask_tasks import compute, literal, task

        wanted, order = np.unique(np.asarray(positions, np.int64), return_inverse=True)
        pieces, names = self._catalogue.pieces, list(self._catalogue.types)
        shares = np.split(wanted, np.searchsorted(wanted, [each.position for each in pieces[1:]]))
        tasks = [
            task(_pick, literal(piece), names, at)
            for piece, at in zip(pieces, shares, strict=True)
            if len(at)
        ]
        frames = compute(tasks, "Fetching rows", quiet) if tasks else [pd.DataFrame(columns=names)]
        return self._catalogue.stack(wanted, gathered(frames)).located(order.tolist())

    def write_kept(self, keep: Any, path: PathLike, progress: Progress = quiet) -> int:
        """Write the rows to `keep`, as they came, to a folder of Parquet files. Count them.

        If files were the sources, a last column names them.
        """
        from sourcevet._table.dask_tasks import literal, partitions

        schema = _folders.common_schema(self._catalogue.types)
        source = self._roles.source if self._roles.by_file else None
        parts = zip(map(literal, self._catalogue.pieces), partitions(keep), strict=True)
        return _folders.write_parts(
            partial(_folders.kept_rows, schema, source), parts, path, progress
        )

    def write_consensus(self, consensus: Any, path: PathLike, progress: Progress = quiet) -> int:
        """Write an audit's lazy consensus to a folder of Parquet files. Count its rows."""
        from sourcevet._table.dask_tasks import partitions

        parts = zip(partitions(consensus), strict=True)
        return _folders.write_parts(_folders.with_index, parts, path, progress)

    def summary(self) -> list[str]:
        """What was understood, in a few lines however wide the table is."""
        sizes = sum(map(len, self._catalogue.pieces)), len(self.source_ids), len(self.files)
        return summary_lines(*sizes, self.y.name, self.task, self.task_reason, self.kinds)

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def _pick(piece: Piece, names: list[str], positions: np.ndarray) -> pd.DataFrame:
    return piece.read(names).values.iloc[positions - piece.position].set_axis(positions)


def read_partitioned(
    paths: PathLike | Iterable[PathLike],
    *,
    label: str,
    source: str | None = None,
    item: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    task: str = "auto",
    map_labels: Mapping[str, str] | None = None,
    map_labels_in: Mapping[str, Mapping[str, str]] | None = None,
    labels_as_given: bool = False,
    format: Format | None = None,
    progress: Progress = quiet,
) -> Partitioned:
    """Read Parquet files and folders as `read_sources` does, but on Dask workers.

    It reads the files once. Classes are settled on every row, and the kinds of columns on a sample.
    """
    from sourcevet._table import dask_tasks

    format, everywhere, within = format or Format(), map_labels or {}, map_labels_in or {}
    files = catalogue(paths)
    roles = _roles(files, label, source, item, [ignore] if isinstance(ignore, str) else ignore)
    notes = [*files.headers.notes, *check_rows(files.headers, by_file=roles.by_file)]

    rows = sum(map(len, files.pieces))
    rate = min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, len(roles.features))) / rows
    # A long list in a cell is many features, and makes for short pieces.
    rate = min(rate, max(2_000 / rows, 1 / len(files.pieces)))
    pieces = map(dask_tasks.literal, files.pieces)
    surveys = [dask_tasks.task(partial(Survey.of, roles, rate), piece) for piece in pieces]
    survey: Survey = dask_tasks.fold(surveys, "Reading", progress)
    _label_maps.check_mapped_sources(within, survey.sources.tolist())

    sample = survey.rows()
    context = _context(files, sample.index.to_numpy(), sample, roles.source, format)
    values = spread(context.stack.values[roles.features])
    given = given_kinds(files.headers, values, kinds or {})
    notes += ignore_unshared(files.headers, values, given)
    features = read_features(values, given, context)
    levels = {
        name: features.X[name].value_counts().index[: 2 * MOST_LEVELS].tolist()
        for name, kind in features.kinds.items()
        if kind == "category"
    }

    def sampled(found: list[str]) -> list[str]:
        where = f"In a sample of {count(len(sample), 'row')}: " if len(sample) < rows else ""
        return [where + note for note in found]

    mapped = partial(map_present, everywhere=everywhere, within=within)
    labels, classes = _read_labels(files, survey, roles, context, mapped, task, labels_as_given)
    label_notes = labels.notes if classes is not None else sampled(labels.notes)
    notes = [*label_notes, *notes, *lookalike_note(survey.sources), *sampled(features.notes)]

    recipe = Recipe(roles, features.kinds, levels, everywhere, within, classes, format)
    meta = features.X
    types = {roles.label: labels.y.dtype} | dict.fromkeys(roles.ids, "str")
    meta = pd.concat([meta.iloc[:0], pd.DataFrame(columns=list(types)).astype(types)], axis=1)
    frame = dask_tasks.read_each(recipe.read, files.pieces, meta)
    return Partitioned(
        frame[list(features.kinds)],
        frame[roles.label],
        frame[roles.source],
        None if roles.item is None else frame[roles.item],
        features.kinds,
        labels.task,
        labels.reason,
        tuple(notes),
        survey.sources.tolist(),
        files,
        roles,
    )


def _roles(
    files: Catalogue, label: str, source: str | None, item: str | None, ignore: Iterable[str]
) -> Roles:
    asked = {"label": label, "source": source, "item": item}
    found = role_columns(files.headers, {k: name for k, name in asked.items() if name is not None})
    left_out = {*found.values(), *(files.headers.column(name, "--ignore") for name in ignore)}
    return Roles(
        found["label"],
        found.get("source") or unused("source", files.types),
        found.get("item"),
        [name for name in files.types if name not in left_out],
        by_file=source is None,
    )


def _context(
    files: Catalogue,
    positions: np.ndarray,
    values: pd.DataFrame,
    source: str,
    format: Format,
    weights: np.ndarray | None = None,
) -> Context:
    codes = pd.factorize(values[source], use_na_sentinel=False)[0]
    return Context(files.stack(positions, values), codes, format, weights)


def _read_labels(
    files: Catalogue,
    survey: Survey,
    roles: Roles,
    sample: Context,
    mapped: Callable[[pd.Series, pd.Series], tuple[pd.Series, list[str]]],
    task: str,
    as_given: bool,
) -> tuple[_labels.Labels, pd.Series | None]:
    """The labels and, unless they are amounts, the class of each way of writing one."""
    if (pairs := survey.pairs) is not None:
        values = pd.DataFrame({roles.label: pairs["label"], roles.source: pairs["source"]})
        positions, weights = pairs["position"].to_numpy(), pairs["rows"].to_numpy()
        context = _context(files, positions, values, roles.source, sample.format, weights)
        written, notes = mapped(values[roles.label], values[roles.source])
        labels = _labels.read_labels(
            written, values[roles.source], context, task, as_given=as_given
        )
        if labels.task != "regression":
            codes, text = distinct(written)
            classes = labels.y.set_axis(text.take(codes))
            labels = labels._replace(notes=[*notes, *labels.notes])
            return labels, classes[~classes.index.duplicated()]
    sources = sample.stack.values[roles.source]
    written, _ = mapped(sample.stack.values[roles.label], sources)
    labels = _labels.read_labels(written, sources, sample, task, as_given=as_given)
    if pairs is None and labels.task != "regression":
        raise InputError(
            f"Column {quote(roles.label)} has more than the limit of {_labels.MOST_SPELLINGS:,} "
            f"labels, or of {MOST_PAIRS:,} pairs of a source and a label. Check --label, or add "
            "--task regression if the labels are amounts."
        )
    return labels, None
