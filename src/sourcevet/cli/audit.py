"""`sourcevet audit`: give a verdict on every source, and save what was asked for."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sourcevet
from sourcevet._errors import InputError
from sourcevet._wording import count, listing, quote
from sourcevet.cli import _cluster, _terminal
from sourcevet.cli._endings import TRIPPED
from sourcevet.cli._inputs import OUTPUT, Inputs, check_sources, input_options
from sourcevet.cli._report import report_option, write_report
from sourcevet.cli._verdicts import print_audit

if TYPE_CHECKING:
    import pandas as pd

    from sourcevet import Audit
    from sourcevet.files import Dataset, Partitioned

ROWS = click.Path(readable=False, path_type=Path)  # through Dask, a folder


@click.command()
@input_options
@click.option("--json", "as_json", is_flag=True, help="Print the audit as one JSON object.")
@report_option
@click.option(
    "--report-source",
    metavar="ID",
    help="Make the report one source's page, without the others' names or rows.",
)
@click.option(
    "--report-column", metavar="COL", multiple=True, help="Let that page show a column. Repeatable."
)
@click.option("--keep", metavar="OUT", type=ROWS, help="Write the kept rows, as they came.")
@click.option("--weights", is_flag=True, help="Add each row's training weight to --keep.")
@click.option(
    "--relabel",
    metavar="OUT",
    type=OUTPUT,
    help="Write the rows whose label is likely wrong, the most doubtful first.",
)
@click.option("--verdicts", metavar="OUT", type=OUTPUT, help="Write one row for each source.")
@click.option("--consensus", metavar="OUT", type=ROWS, help="Write each item's agreed label.")
@click.option("--probabilities", is_flag=True, help="Add each class's chance to --consensus.")
@click.option(
    "--fail-on-rejected", is_flag=True, help="Exit with 1 if a source is rejected or lapsed."
)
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
    report_column: tuple[str, ...],
    keep: Path | None,
    weights: bool,
    relabel: Path | None,
    verdicts: Path | None,
    consensus: Path | None,
    probabilities: bool,
    fail_on_rejected: bool,
    dask: bool,
    scheduler: str | None,
    worker_memory: str | None,
) -> None:
    """Give a verdict on every source, with the evidence.

    Each FILE is CSV, TSV, Excel, Parquet, JSON Lines or a labelling tool's export, or a folder of
    them. Each OUT is written as its name ends: .csv, .tsv, .xlsx, .parquet, .jsonl or .csv.gz.
    Through Dask, --keep and --consensus write a folder of Parquet files.
    """
    for wrong, message in (
        (report_source is not None and not report, "--report-source needs --report OUT.html."),
        (report_column and report_source is None, "--report-column needs --report-source ID."),
        (weights and not keep, "--weights needs --keep OUT."),
        (probabilities and not consensus, "--probabilities needs --consensus OUT."),
        (worker_memory and scheduler, "--worker-memory is for local workers, not --scheduler."),
        (
            inputs.filter == "exact" and (consensus or relabel or weights),
            "--consensus, --relabel and --weights need the default filter.",
        ),
    ):
        if wrong:
            raise click.UsageError(message)

    files = sourcevet.files
    single, of_rows = [report, verdicts, relabel], [keep, consensus]
    files.check_table(verdicts)
    files.check_table(relabel)
    with ExitStack() as stack:
        data: Dataset | Partitioned
        if dask or scheduler or worker_memory or files.is_beyond_memory(inputs.files):
            if inputs.filter == "exact":
                raise InputError(
                    "--filter exact holds every row in memory, and cannot work through Dask. Use "
                    "the default filter, or a sample of the rows."
                )
            files.check_outputs(single, inputs.paths)
            files.check_folders(of_rows, inputs.paths, single)
            stack.enter_context(_cluster.connect(scheduler, inputs.jobs, worker_memory))
            data = inputs.load_partitioned()
        else:
            files.check_table(keep)
            files.check_table(consensus)
            data = inputs.load(outputs=[*single, *of_rows])
            files.check_table(keep, data.X.shape)
        if consensus and data.items is None:
            raise InputError("--consensus needs --item COL, to say which rows label one thing.")
        if probabilities and data.task == "regression":
            raise InputError("Amounts have `low` and `high` instead. Leave out --probabilities.")
        check_sources("--report-source", [] if report_source is None else [report_source], data)
        for name in set(report_column) - set(data.kinds):
            features = listing(data.kinds, 20)
            raise InputError(
                f"{quote(name)} (--report-column) is none of the features: {features}."
            )

        result = inputs.audit(data)
        if probabilities and not result.camps:
            result = _with_probabilities(result)

        if report:
            noted = result.noting(*map(sourcevet.Finding.saying, _renamings(inputs)))
            write_report(noted, data, report, only=report_source, show=report_column)
        if verdicts:
            _save(_verdicts(result), verdicts)
        if not result.camps:
            _save_rows(data, result, keep, result.weights if weights else None, consensus)
            if relabel:
                _save(data.doubtful(result.doubt, result.expected), relabel)

    if as_json:
        click.echo(result.to_json())
    else:
        print_audit(result)
    if report:
        _terminal.say(f"Wrote the report to {report}.", err=True)
    if result.camps:
        raise sourcevet.NoMajorityError(result)
    if fail_on_rejected and (result.rejected or result.lapsed):
        raise SystemExit(TRIPPED)


def _renamings(inputs: Inputs) -> list[str]:
    """A report's reader did not see the command, and will find other labels in the files."""
    maps = [*(("every source", renames) for renames in inputs.map_labels), *inputs.map_labels_in]
    return [
        f"Labels of {source} were renamed before the audit (old=new): {renames}."
        for source, renames in maps
    ]


def _with_probabilities(result: Audit) -> Audit:
    if (chances := result.probabilities) is None:
        raise InputError(
            "There are no probabilities: the classes are too many to hold, or they are tags and no "
            "item is shared. Leave out --probabilities."
        )
    columns = {f"probability_{name}": chances[name] for name in chances.columns}
    return replace(result, consensus=result.consensus.assign(**columns))


def _verdicts(result: Audit) -> pd.DataFrame:
    table = result.to_frame().drop(columns="weight")  # written below, if any source has one
    for name in ("weight", "gold_score", "seconds", "skipped"):
        values = [getattr(found, name) for found in result.sources]
        if any(value is not None for value in values):
            table[name] = values
    return table.reset_index()


def _save_rows(
    data: Dataset | Partitioned,
    result: Audit,
    keep: Path | None,
    weights: Any,
    consensus: Path | None,
) -> None:
    if isinstance(data, sourcevet.files.Dataset):
        if keep:
            _save(data.kept(result.keep, weights), keep)
        if consensus:
            _save(result.consensus.reset_index(), consensus)
        return
    for path, write in (
        (keep, partial(data.write_kept, result.keep, weights=weights)),
        (consensus, partial(data.write_consensus, result.consensus)),
    ):
        if path:
            with _terminal.progress() as progress:
                rows = write(path, progress)
            _terminal.say(f"Wrote {count(rows, 'row')} to the folder {path}.", err=True)


def _save(table: pd.DataFrame, path: Path) -> None:
    sourcevet.files.write_table(table, path)
    _terminal.say(f"Wrote {count(len(table), 'row')} to {path}.", err=True)
