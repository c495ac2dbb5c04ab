"""`sourcevet plan`: what the theorems promise, and how many rows to buy."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

import sourcevet
from sourcevet._wording import count
from sourcevet.cli._inputs import SHARE
from sourcevet.cli._terminal import print_table, say

if TYPE_CHECKING:
    from sourcevet.pac import Plan

_MEANINGS = {
    "fixed_set": "exact filter, bad sources chosen beforehand (eq. 22)",
    "flexible_set": "exact filter, bad sources chosen from the data (eq. 23)",
    "lower_merged": "training on merged rows, in over 1 run of 20 (eq. 64)",
    "lower_any_learner": "any learner, in over 1 run of 20 (eq. 79)",
    "lower_agnostic": "any learner, noisy labels, in over 1 run of 64 (eq. 80)",
}


@click.command()
@click.option("--sources", type=int, required=True, metavar="N", help="How many sources.")
@click.option("--corrupt", type=int, required=True, metavar="B", help="How many may be bad.")
@click.option("--rows", type=int, metavar="M", help="Rows from each source, to get the bounds.")
@click.option("--hypotheses", type=int, metavar="H", help="How many rules the class holds.")
@click.option("--vc-dimension", "--vc", type=int, metavar="V", help="Or the class's VC dimension.")
@click.option(
    "--delta",
    type=SHARE,
    default=0.05,
    show_default=True,
    metavar="D",
    help="The chance that an upper bound fails.",
)
@click.option(
    "--excess-risk",
    type=SHARE,
    metavar="RISK",
    help="Find the rows a source at which the bound is this low.",
)
@click.option(
    "--wrong-share",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Estimate the rows that the default filter needs to catch this share of wrong labels.",
)
@click.option(
    "--error-rate",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.2,
    show_default=True,
    metavar="RATE",
    help="With --wrong-share: a good model's error rate on clean rows.",
)
@click.option(
    "--classes",
    type=click.IntRange(2),
    default=2,
    show_default=True,
    metavar="K",
    help="With --wrong-share: how many classes.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def plan(
    sources: int,
    corrupt: int,
    rows: int | None,
    hypotheses: int | None,
    vc_dimension: int | None,
    delta: float,
    excess_risk: float | None,
    wrong_share: float | None,
    error_rate: float,
    classes: int,
    as_json: bool,
) -> None:
    """Say what can be proved at given sizes, or how many rows a goal needs.

    The excess risk is how much a model's error rate exceeds that of the best rule in its class.
    """
    if rows is None and excess_risk is None and wrong_share is None:
        raise click.UsageError("Give --rows, or ask for them with --excess-risk or --wrong-share.")
    study = sourcevet.pac.plan(
        sources, corrupt, rows, hypotheses, vc_dimension=vc_dimension, delta=delta
    )
    bounds = {} if rows is None else study.to_dict()
    needed: dict[str, int | None] = {}
    if excess_risk is not None:
        needed["rows_fixed_set"] = study.rows_for(excess_risk, "fixed_set")
        needed["rows_flexible_set"] = study.rows_for(excess_risk, "flexible_set")
    if wrong_share is not None:
        needed["rows_default_filter"] = study.rows_to_catch(wrong_share, error_rate, classes)
    if as_json:
        click.echo(json.dumps(bounds | needed))
        return
    say(f"{count(sources, 'source')}, at most {corrupt:,} corrupt, delta {delta:g}.", style="bold")
    if rows is not None:
        _print_bounds(study, rows)
    if excess_risk is not None:
        say()
        say(
            f"To prove an excess risk of at most {excess_risk:g}, each source needs "
            f"{needed['rows_fixed_set']:,} rows, or {needed['rows_flexible_set']:,} if the bad "
            "sources may be chosen after seeing the data."
        )
    if wrong_share is not None:
        say()
        _print_power(needed["rows_default_filter"], wrong_share, error_rate, classes)


def _print_power(rows: int | None, wrong_share: float, error_rate: float, classes: int) -> None:
    setting = f"With {classes:,} classes and a model that errs on {100 * error_rate:g}% of rows"
    source = f"a source with {100 * wrong_share:g}% wrong labels"
    if rows is None:
        say(
            f"{setting}, the default filter keeps {source} at any size: the share is too small to "
            "matter, or the model is no better than a guess."
        )
    else:
        say(
            f"{setting}, the default filter needs about {count(rows, 'row')} to catch {source}. "
            "This is an estimate, not a proof."
        )


def _print_bounds(study: Plan, rows: int) -> None:
    say()
    say(f"With {count(rows, 'row')} from each, the excess risk in the worst case is:")
    print_table(
        ("", "bound", "for"),
        [
            ("above" if name.startswith("lower") else "at most", f"{bound:.4g}", _MEANINGS[name])
            for name, bound in study.to_dict().items()
        ],
    )
    if study.flexible_set >= 1:
        say("An upper bound of 1 or more is vacuous: no excess risk exceeds 1.")
    verdict = "so it could not reject anyone" if study.threshold >= 1 else "out of at most 1"
    say(f"The exact filter lets two sources differ by {study.threshold:.3g}, {verdict}.")
