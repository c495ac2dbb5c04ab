"""The report of a command, which also says what only the command knows."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sourcevet
from sourcevet.cli._inputs import OUTPUT

if TYPE_CHECKING:
    import pandas as pd

    from sourcevet import Audit, Check
    from sourcevet.files import Dataset, Partitioned


def _check_name(_context: click.Context, _option: object, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(
            "the report is a web page, so end its name with .html. For a PDF, print it from a "
            "browser."
        )
    return path


report_option = click.option(
    "--report",
    metavar="OUT.html",
    type=OUTPUT,
    callback=_check_name,
    help="Write a report to send on.",
)


def write_report(
    result: Audit | Check, data: Dataset | Partitioned, path: Path, **options: Any
) -> None:
    page = sourcevet.report.render(
        result,
        rows=partial(_audited_values, data),
        files=data.files,
        label=getattr(data.y, "name", None),
        item=getattr(data.items, "name", None),
        **options,
    )
    sourcevet.files.write_text(page, path)


def _audited_values(data: Dataset | Partitioned, positions: list[int]) -> pd.DataFrame:
    """A report gets sent on, and an ignored column may be an answer key or a price."""
    rows = data.rows(positions)
    roles = [each.name for each in (data.y, data.items, data.times) if each is not None]
    shown = rows.columns.isin([*data.kinds, *roles])
    shown[:2] = True  # the file and the row
    return rows.loc[:, shown]
