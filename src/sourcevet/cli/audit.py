"""`sourcevet audit`: give a verdict on every source, and save what was asked for."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sourcevet._errors import NoMajorityError
from sourcevet._wording import count
from sourcevet.cli import _terminal
from sourcevet.cli._inputs import OUTPUT, Inputs, check_sources, input_options

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@input_options
@click.option("--json", "as_json", is_flag=True, help="Print the audit as one JSON object.")
@click.option("--report", metavar="OUT.html", type=OUTPUT, help="Write a report to send on.")
@click.option(
    "--report-source",
    metavar="ID",
    help="Make the report one source's page, without the others' names or rows.",
)
@click.option("--keep", metavar="OUT", type=OUTPUT, help="Write the kept rows, as they came.")
@click.option("--verdicts", metavar="OUT", type=OUTPUT, help="Write one row for each source.")
@click.option(
    "--consensus", metavar="OUT", type=OUTPUT, help="Write each item's agreed label. Needs --item."
)
@click.option("--fail-on-rejected", is_flag=True, help="Exit with 1 if any source is rejected.")
def audit(
    inputs: Inputs,
    as_json: bool,
    report: Path | None,
    report_source: str | None,
    keep: Path | None,
    verdicts: Path | None,
    consensus: Path | None,
    fail_on_rejected: bool,
) -> None:
    """Give a verdict on every source, with the evidence.

    Each FILE is CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not, or a folder of them. Each
    OUT is written as its name ends: .csv, .tsv, .xlsx, .parquet, .jsonl or .csv.gz.
    """
    from sourcevet import files
    from sourcevet.report import render

    if report_source is not None and report is None:
        raise click.UsageError("--report-source needs --report OUT.html.")
    if consensus and (inputs.item is None or inputs.filter == "exact"):
        raise click.UsageError("--consensus needs --item COL, and the default filter.")
    for table in (keep, verdicts, consensus):
        files.check_table(table)
    data = inputs.load(outputs=[report, keep, verdicts, consensus])
    files.check_table(keep, data.X.shape)
    check_sources("--report-source", [] if report_source is None else [report_source], data)

    try:
        result = inputs.audit(data)
    except NoMajorityError as error:
        result = error.audit

    if report:
        files.write_text(render(result, rows=data.rows, only=report_source), report)
    _save(result.to_frame().reset_index(), verdicts)
    if keep and not result.camps:
        _save(data.kept(result.keep), keep)
    if consensus and not result.camps:
        _save(result.consensus.reset_index(), consensus)

    if as_json:
        click.echo(result.to_json())
    else:
        _terminal.print_audit(result)
    if report:
        _terminal.say(f"Wrote the report to {report}.", err=True)
    if result.camps:
        raise NoMajorityError(result)
    if fail_on_rejected and result.rejected:
        raise SystemExit(1)


def _save(table: pd.DataFrame, path: Path | None) -> None:
    from sourcevet import files

    if path:
        files.write_table(table, path)
        _terminal.say(f"Wrote {count(len(table), 'row')} to {path}.", err=True)
