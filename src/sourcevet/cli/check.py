"""`sourcevet check`: say whether a delivery may go in."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sourcevet
from sourcevet._wording import listing, quote
from sourcevet.cli import _terminal
from sourcevet.cli._endings import TRIPPED
from sourcevet.cli._inputs import Existing, Inputs, check_sources, input_options, rows_of
from sourcevet.cli._report import report_option, write_report
from sourcevet.cli._terminal import say, say_wrapped

if TYPE_CHECKING:
    from sourcevet import Check
    from sourcevet.files import Dataset

MOST_REASONS = 20


@click.command()
@input_options
@click.option(
    "--against",
    metavar="ACCEPTED",
    multiple=True,
    required=True,
    type=Existing(),
    help="A file or folder of accepted rows. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the check as one JSON object.")
@report_option
def check(inputs: Inputs, against: tuple[Path, ...], as_json: bool, report: Path | None) -> None:
    """Judge new rows against accepted ones, and exit with 1 if they should be stopped.

    Each FILE is new, and is read as the accepted files are. Those teach the rule and what honest
    sources look like. Where they hold three sources or more, they are audited first.

    Without --label, only the columns are checked, as for rows about to be predicted. If the
    accepted files hold labels that the new ones lack, leave that column out with --ignore COL.
    """
    if inputs.filter == "exact":
        raise click.UsageError("check needs the default filter. Drop --filter exact.")

    sourcevet.files.check_outputs([report], [*inputs.paths, *against])
    with _terminal.progress() as progress:
        progress("Reading", 0, 0)
        new, old = sourcevet.files.read_delivery(inputs.files, against, **inputs.reading)
    say("Accepted:", err=True)
    _terminal.print_reading(old)
    _terminal.print_notes(new.notes)
    check_sources("--trust", inputs.trusted or [], old)
    options: dict[str, Any] = inputs.options(old) | {
        "against": rows_of(old),
        "new_times": new.times,
    }
    if new.gold is not None:
        options["gold"] = new.gold if old.gold is None else old.gold.combine_first(new.gold)
    with _terminal.progress() as progress:
        result = sourcevet.check(new.X, new.y, new.sources, new.items, progress=progress, **options)

    if report:
        write_report(result, new, report, against=old.files)
    if as_json:
        click.echo(result.to_json())
    else:
        _print(result, new)
    if report:
        say(f"Wrote the report to {report}.", err=True)
    if not result.passed:
        raise SystemExit(TRIPPED)


def _print(result: Check, new: Dataset) -> None:
    from sourcevet._result.check import then_and_now

    for number, (finding, examples) in enumerate(result.reasons[:MOST_REASONS], 1):
        who = f"{listing(finding.sources)}: " if finding.sources else ""
        say(f"{number}. {who}{finding.text}", style="bold")
        if figures := then_and_now(finding):
            say_wrapped(figures, indent=3)
        places = new.rows([each.row for each in examples])
        for file, row, each in zip(places["file"], places["row"], examples, strict=True):
            labels = f": {quote(each.given)}, where {quote(each.expected)} is expected"
            say_wrapped(f"{file} row {row}{labels * (each.expected is not None)}", indent=3)
        say_wrapped(finding.advice, indent=3)
    if more := len(result.reasons[MOST_REASONS:]):
        say(f"... and {more:,} more. --json lists all.", style="dim")
    for finding in result.findings:
        if finding.action == "none":
            say_wrapped(f"Note: {finding.text}")
    for finding in result.unchecked:
        say_wrapped(f"Not checked: {finding.text}")
    if result.audit and result.audit.rejected:
        say_wrapped(f"Left out of the accepted rows: {listing(result.audit.rejected)}.")
    say(result.conclusion, style="bold")
