"""The report of a command, which also says what only the command knows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sourcevet._errors import InputError
from sourcevet._wording import listing, quote

if TYPE_CHECKING:
    import pandas as pd

    from sourcevet import Audit
    from sourcevet.cli._inputs import Inputs
    from sourcevet.files import Dataset, Partitioned


def write_report(
    result: Audit, inputs: Inputs, data: Dataset | Partitioned, path: Path, **options: Any
) -> None:
    from sourcevet import Finding, files
    from sourcevet.report import render

    page = render(
        result.noting(*map(Finding.saying, _renamings(inputs))),
        rows=partial(audited_values, data),
        files=data.files,
        label=data.y.name,
        item=getattr(data.items, "name", None),
        **options,
    )
    files.write_text(page, path)


def shown_columns(names: Sequence[str], data: Dataset | Partitioned) -> Sequence[str]:
    for name in set(names) - set(data.kinds):
        raise InputError(
            f"{quote(name)} (--report-column) is none of the features: {listing(data.kinds, 20)}."
        )
    return names


def audited_values(data: Dataset | Partitioned, positions: list[int]) -> pd.DataFrame:
    """A report gets sent on, and an ignored column may be an answer key or a price."""
    rows = data.rows(positions)
    roles = [each.name for each in (data.y, data.items, data.times) if each is not None]
    shown = rows.columns.isin([*data.kinds, *roles])
    shown[:2] = True  # the file and the row
    return rows.loc[:, shown]


def _renamings(inputs: Inputs) -> list[str]:
    """A report's reader did not see the command, and will find other labels in the files."""
    maps = [*(("every source", renames) for renames in inputs.map_labels), *inputs.map_labels_in]
    return [
        f"Labels of {source} were renamed before the audit (old=new): {renames}."
        for source, renames in maps
    ]
