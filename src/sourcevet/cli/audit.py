"""`sourcevet audit`: give a verdict on every source, and save what was asked for."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sourcevet._errors import InputError, NoMajorityError
from sourcevet._wording import count
from sourcevet.cli import _cluster, _terminal
from sourcevet.cli._inputs import OUTPUT, Inputs, check_report, check_sources, input_options

if TYPE_CHECKING:
    import pandas as pd

    from sourcevet import Audit
    from sourcevet.files import Dataset, Partitioned

ROWS = click.Path(readable=False, path_type=Path)  # through Dask, a folder


@click.command()
@input_options
@click.option("--json", "as_json", is_flag=True, help="Print the audit as one JSON object.")
@click.option(
    "--report",
    metavar="OUT.html",
    type=OUTPUT,
    callback=check_report,
    help="Write a report to send on.",
)
@click.option(
    "--report-source",
    metavar="ID",
    help="Make the report one source's page, without the others' names or rows.",
)
@click.option("--keep", metavar="OUT", type=ROWS, help="Write the kept rows, as they came.")
@click.option("--verdicts", metavar="OUT", type=OUTPUT, help="Write one row for each source.")
@click.option(
    "--consensus", metavar="OUT", type=ROWS, help="Write each item's agreed label. Needs --item."
)
@click.option("--fail-on-rejected", is_flag=True, help="Exit with 1 if any source is rejected.")
@click.option(
    "--dask",
    is_flag=True,
    help="Read Parquet in pieces, on --jobs local workers. Automatic past the in-memory limit.",
)
@click.option("--scheduler", metavar="ADDRESS", help="The same, on a running Dask cluster.")
@click.option(
    "--worker-memory",
    metavar="SIZE",
    help="The most that a local worker may use, such as 2GB.  [default: they share 60% of memory]",
)
def audit(
    inputs: Inputs,
    as_json: bool,
    report: Path | None,
    report_source: str | None,
    keep: Path | None,
    verdicts: Path | None,
    consensus: Path | None,
    fail_on_rejected: bool,
    dask: bool,
    scheduler: str | None,
    worker_memory: str | None,
) -> None:
    """Give a verdict on every source, with the evidence.

    Each FILE is CSV, TSV, Excel, Parquet or JSON Lines, gzipped or not, or a folder of them. Each
    OUT is written as its name ends: .csv, .tsv, .xlsx, .parquet, .jsonl or .csv.gz. Through Dask,
    --keep and --consensus write a folder of Parquet files.
    """
    from sourcevet import Finding, files

    if report_source is not None and report is None:
        raise click.UsageError("--report-source needs --report OUT.html.")
    if consensus and (inputs.item is None or inputs.filter == "exact"):
        raise click.UsageError("--consensus needs --item COL, and the default filter.")
    if worker_memory and scheduler:
        raise click.UsageError("--worker-memory is for the command's own workers, not --scheduler.")
    files.check_table(verdicts)

    with ExitStack() as stack:
        data: Dataset | Partitioned
        if dask or scheduler or worker_memory or files.is_beyond_memory(inputs.files):
            if inputs.filter == "exact":
                raise InputError(
                    "--filter exact holds every row in memory, and cannot work through Dask. Use "
                    "the default filter, or a sample of the rows."
                )
            files.check_outputs([report, verdicts], inputs.files)
            files.check_folders([keep, consensus], inputs.files, [report, verdicts])
            stack.enter_context(_cluster.connect(scheduler, inputs.jobs, worker_memory))
            data = inputs.load_partitioned()
        else:
            files.check_table(keep)
            files.check_table(consensus)
            data = inputs.load(outputs=[report, keep, verdicts, consensus])
            files.check_table(keep, data.X.shape)
        check_sources("--report-source", [] if report_source is None else [report_source], data)

        try:
            result = inputs.audit(data)
        except NoMajorityError as error:
            result = error.audit

        if report:
            from sourcevet.report import render

            rows = partial(_audited_values, data)
            told = result.noting(*map(Finding.saying, _renamings(inputs)))
            files.write_text(render(told, rows=rows, only=report_source), report)
        _save(result.to_frame().reset_index(), verdicts)
        if not result.camps:
            _save_rows(data, result, keep, consensus)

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


def _renamings(inputs: Inputs) -> list[str]:
    """A report's reader did not see the command, and will find other labels in the files."""
    maps = [*(("every source", renames) for renames in inputs.map_labels), *inputs.map_labels_in]
    return [
        f"Labels of {source} were renamed before the audit (old=new): {renames}."
        for source, renames in maps
    ]


def _audited_values(data: Dataset | Partitioned, positions: list[int]) -> pd.DataFrame:
    """A report gets sent on, and an ignored column may be an answer key or a price."""
    rows = data.rows(positions)
    shown = rows.columns.isin([*data.kinds, getattr(data.items, "name", None)])
    shown[:2] = True  # the file and the row
    return rows.loc[:, shown]


def _save_rows(
    data: Dataset | Partitioned, result: Audit, keep: Path | None, consensus: Path | None
) -> None:
    from sourcevet import files

    if isinstance(data, files.Dataset):
        if keep:
            _save(data.kept(result.keep), keep)
        if consensus:
            _save(result.consensus.reset_index(), consensus)
        return
    for path, write, lazy in (
        (keep, data.write_kept, result.keep),
        (consensus, data.write_consensus, result.consensus),
    ):
        if path:
            with _terminal.progress() as progress:
                rows = write(lazy, path, progress)
            _terminal.say(f"Wrote {count(rows, 'row')} to the folder {path}.", err=True)


def _save(table: pd.DataFrame, path: Path | None) -> None:
    from sourcevet import files

    if path:
        files.write_table(table, path)
        _terminal.say(f"Wrote {count(len(table), 'row')} to {path}.", err=True)
