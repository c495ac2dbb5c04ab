"""`sourcevet stress`: try simulated corruptions on the user's own table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import sourcevet
from sourcevet._wording import count
from sourcevet.cli import _terminal
from sourcevet.cli._inputs import Inputs, input_options, rows_of

if TYPE_CHECKING:
    from sourcevet.adversaries import StressTest, Trial


@click.command()
@input_options
@click.option(
    "--bad-share",
    metavar="P",
    type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
    default=0.3,
    show_default=True,
    help="The share of the sources to corrupt.",
)
@click.option("--only", metavar="NAME", multiple=True, help="Try just this corruption. Repeatable.")
@click.option(
    "--most-rows",
    metavar="N",
    type=click.IntRange(100),
    help="Sample a larger table down to this.  [default: 20,000, and fewer for a wide table]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def stress(
    inputs: Inputs, bad_share: float, only: tuple[str, ...], most_rows: int | None, as_json: bool
) -> None:
    """See what an audit of your data would catch, and miss.

    Corrupts a copy of some of your sources in many ways, audits each copy, and measures on
    held-out rows what a model loses with and without vetting. Your files are not changed.
    """
    data = inputs.load()
    with _terminal.progress() as progress:
        result = sourcevet.adversaries.stress(
            *rows_of(data),
            **inputs.options(data),
            bad_share=bad_share,
            corruptions=only or None,
            auditor=inputs.auditor,
            most_rows=most_rows,
            progress=progress,
        )
    if as_json:
        click.echo(result.to_json())
    else:
        _print(result)


def _print(result: StressTest) -> None:
    percent = "%" if result.task == "classification" else ""
    _terminal.say(
        f"Simulated corruptions of {len(result.corrupted):,} of {count(result.sources, 'source')}, "
        f"with {result.corrupted_rows:,} of {result.rows:,} rows. Trained on the others, a model's "
        f"{result.metric} is {result.amount(result.baseline)}{percent} on "
        f"{result.held_out_rows:,} held-out rows. Costs are against that, in {result.unit}."
    )
    _terminal.say()
    _terminal.print_table(
        ("corruption", "outcome", "caught", "accused", "cost unvetted", "cost vetted", "margin"),
        [_cells(result, trial) for trial in result.trials],
        "llrrrrr",
    )
    _terminal.say()
    for trial in result.trials:
        _terminal.say(f"{trial.name}: {trial.description}.{_remarks(trial)}", style="dim")
    _terminal.say()
    for note in result.notes:
        _terminal.say(f"Note: {note}")
    _terminal.say(result.conclusion, style="bold")


def _cells(result: StressTest, trial: Trial) -> tuple[object, ...]:
    costs = trial.unvetted_cost, trial.cost, trial.margin
    counts = ("-", "-") if trial.caught is None else (f"{trial.caught}/{trial.bad}", trial.accused)
    shown = ("-" if cost is None else result.amount(cost) for cost in costs)
    return trial.name, trial.outcome, *counts, *shown


def _remarks(trial: Trial) -> str:
    said = f" Kept but named as different: {trial.flagged:,}." if trial.flagged else ""
    if trial.unvetted_hijacked is not None:
        vetted = "" if trial.hijacked is None else f", and {trial.hijacked:.0%} vetted"
        said += f" The trigger turns {trial.unvetted_hijacked:.0%} of the rows unvetted{vetted}."
    return said
