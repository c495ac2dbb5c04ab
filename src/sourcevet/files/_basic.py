"""Read and write clean CSV and Parquet files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sourcevet._data.kinds import Kind, column_kinds
from sourcevet._errors import InputError
from sourcevet._wording import listing
from sourcevet.files._output import PathLike, atomic


@dataclass(frozen=True)
class Format:
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Dataset:
    X: pd.DataFrame
    y: pd.Series
    sources: pd.Series
    items: pd.Series | None
    kinds: dict[str, Kind]


@dataclass(frozen=True)
class Table:
    X: pd.DataFrame
    values: pd.DataFrame
    notes: tuple[str, ...] = ()

    def with_columns(self, added: Mapping[str, Any]) -> pd.DataFrame:
        return self.values.assign(**added)


def _read(path: PathLike, needed: Iterable[str]) -> pd.DataFrame:
    frame = pd.read_parquet(path) if Path(path).suffix == ".parquet" else pd.read_csv(path)
    if absent := [name for name in needed if name not in frame]:
        raise InputError(f"{path} has no column {listing(absent)}.")
    return frame


def read_sources(
    paths: Iterable[PathLike],
    *,
    label: str,
    source: str | None = None,
    item: str | None = None,
    ignore: Iterable[str] = (),
) -> Dataset:
    roles = [name for name in (label, source, item, *ignore) if name]
    frame = pd.concat({Path(path).stem: _read(path, roles) for path in paths})
    files = pd.Series(frame.index.get_level_values(0))
    frame = frame.reset_index(drop=True)
    X = frame.drop(columns=roles)
    sources = frame[source].astype("str") if source else files
    return Dataset(X, frame[label], sources, frame[item] if item else None, column_kinds(X))


def read_table(path: PathLike, kinds: Mapping[str, Kind], format: Format | None = None) -> Table:
    used = [name for name, kind in kinds.items() if kind != "ignored"]
    frame = _read(path, used)
    return Table(frame.reindex(columns=list(kinds)), frame)


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    with atomic(path) as draft:
        (frame.to_parquet if draft.suffix == ".parquet" else frame.to_csv)(draft, index=False)
