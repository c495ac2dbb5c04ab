"""`sourcevet train`: vet the sources, fit a model on the good ones, and save it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import sourcevet
from sourcevet._errors import InputError
from sourcevet.cli import _terminal
from sourcevet.cli._inputs import OUTPUT, Inputs, as_read, input_options, rows_of
from sourcevet.cli._verdicts import print_audit

if TYPE_CHECKING:
    from sourcevet.files import Dataset

HELD_OUT = 0.2
# Below this, a bound would be too wide to be worth the rows that it takes from the model.
FEWEST_ROWS_TO_CERTIFY = 2_000
FEWEST_ROWS_A_SOURCE = 50
# If sources are smaller, half of them hold too few rows for a bound, so fewer are allowed for.
BAD_SHARE_OF_SMALL = 0.1


@click.command()
@input_options
@click.option("--out", metavar="MODEL", type=OUTPUT, required=True, help="The model file to write.")
@click.option(
    "--certify",
    metavar="SHARE",
    type=click.FloatRange(0, 1, max_open=True),
    help="The share of rows to hold out for the certificate, or 0 to train on all.  "
    f"[default: {HELD_OUT} where there are enough rows]",
)
@click.option(
    "--max-bad",
    metavar="N",
    type=click.IntRange(0),
    help="The most bad sources that the certificate allows for.  "
    "[default: under half, or a tenth of many small ones]",
)
@click.option(
    "--loss-scale",
    metavar="SIZE",
    type=click.FloatRange(0, min_open=True),
    help="For the certificate of a numeric label: the error that counts as wholly wrong.",
)
def train(
    inputs: Inputs, out: Path, certify: float | None, max_bad: int | None, loss_scale: float | None
) -> None:
    """Vet the sources, train a model on the good ones, and save it.

    Prints the verdicts, and a bound on the model's error that holds even if a bad source went
    unnoticed. Apply the model with `sourcevet predict`.
    """
    if inputs.filter == "exact" and (certify is not None or loss_scale is not None):
        raise InputError(
            "--filter exact holds out no rows and needs no loss scale: its certificate is Theorem "
            "1's. Leave out --certify and --loss-scale."
        )
    data = inputs.load([out])
    _check(data, loss_scale)
    share, why_none = _share_to_hold_out(data, certify)
    by_default = certify is None and max_bad is None and not inputs.trusted
    budget = None
    if share and by_default and _small_sources(data):
        budget = int(BAD_SHARE_OF_SMALL * data.sources.nunique())
    try:
        if inputs.filter == "exact":
            fitted = _exact(inputs, data, max_bad)
        else:
            fitted = _default(inputs, data, share, budget or max_bad, loss_scale)
            if fitted.held_out_.any() and (useless := _why_useless(fitted, budget)):
                # The held-out rows bought nothing, so they may as well be learned from.
                why_none = f"{useless} All kept rows are trained on."
                fitted = _default(inputs, data, None, max_bad, loss_scale)
    except sourcevet.NoMajorityError as error:
        print_audit(error.audit)
        raise
    trained = sourcevet.model.SavedModel.of(fitted)
    audit = as_read(trained.audit, data)
    sourcevet.model.save(replace(trained, audit=audit, notations=data.notations), out)

    print_audit(audit)
    _terminal.say()
    for line in repr(trained.certificate).split("\n") if trained.certificate else [why_none]:
        _terminal.say(line)
    if budget and inputs.filter != "exact" and trained.certificate:
        _terminal.say(
            f"Most sources are small, so the bound allows for {budget:,} bad ones, and not for "
            "nearly half. Set that number with --max-bad."
        )
    _terminal.say()
    _terminal.say(f"Saved the model ({trained.rule}) to {out}.", style="bold")


def _check(data: Dataset, loss_scale: float | None) -> None:
    if not len(data.X.columns):
        raise InputError(
            "There are no features to train on. For each item's final label, run `sourcevet "
            "audit` with --consensus."
        )
    if loss_scale is not None and data.task != "regression":
        raise InputError("--loss-scale is for numeric labels. Drop it, or set --task regression.")
    if data.task == "ordinal" and data.y.dtype.kind == "f":
        raise InputError("A classifier takes grades that are whole numbers. Set --task regression.")


def _share_to_hold_out(data: Dataset, asked: float | None) -> tuple[float | None, str]:
    """The share, and what to say if there is none."""
    if asked is not None:
        return asked or None, "No certificate: --certify 0 holds out no rows."
    if _cases(data) >= FEWEST_ROWS_TO_CERTIFY and (data.items is None or not _small_sources(data)):
        return HELD_OUT, ""
    return None, (
        f"No certificate: a useful one takes about {FEWEST_ROWS_TO_CERTIFY:,} separate cases, and, "
        f"with --item, {FEWEST_ROWS_A_SOURCE} from a typical source, so no rows were held out. "
        f"To get one anyway, pass --certify {HELD_OUT}."
    )


def _cases(data: Dataset) -> int:
    return len(data.y) if data.items is None else data.items.nunique() + data.items.isna().sum()


def _small_sources(data: Dataset) -> bool:
    typical = data.sources.value_counts().median() * _cases(data) / len(data.y)
    return bool(typical < FEWEST_ROWS_A_SOURCE)


def _why_useless(fitted: Any, budget: int | None) -> str | None:
    """`budget` is the number of bad sources allowed for, where the user did not choose it."""
    if fitted.certificate_.risk_bound is None:
        return str(fitted.certificate_.conclusion)
    if budget is not None and len(fitted.audit_.rejected) + len(fitted.audit_.lapsed) > budget:
        return (
            f"No certificate: over {budget:,} of these small sources are bad. To get one, pass "
            "--max-bad with the most that may be."
        )
    return None


def _default(
    inputs: Inputs, data: Dataset, share: float | None, max_bad: int | None, scale: float | None
) -> Any:
    options: dict[str, Any] = inputs.options(data) | {"certify": share, "max_bad": max_bad}
    task, gold, times = (options.pop(name) for name in ("task", "gold", "times"))
    vetted = (
        sourcevet.VettedRegressor(loss_scale=scale, **options)
        if task == "regression"
        else sourcevet.VettedClassifier(task=task, **options)
    )
    with _terminal.progress() as progress:
        return vetted.fit(*rows_of(data), gold=gold, times=times, progress=progress)


def _exact(inputs: Inputs, data: Dataset, max_bad: int | None) -> Any:
    with _terminal.progress() as progress:
        return sourcevet.pac.learn(
            *(data.X, data.y, data.sources),
            delta=inputs.delta,
            corrupt=max_bad,
            items=data.items,
            kinds=data.kinds,
            progress=progress,
        )
