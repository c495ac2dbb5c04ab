"""`sourcevet train`: vet the sources, fit a model on the good ones, and save it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sourcevet._errors import InputError, NoMajorityError
from sourcevet.cli import _terminal
from sourcevet.cli._inputs import OUTPUT, Inputs, as_read, input_options, settled_labels
from sourcevet.cli._verdicts import print_audit

if TYPE_CHECKING:
    from sourcevet.files import Dataset

HELD_OUT = 0.2
# Below this, a bound would be too wide to be worth the rows that it takes from the model.
FEWEST_ROWS_TO_CERTIFY = 2_000
FEWEST_ROWS_A_SOURCE = 50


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
    help="The most bad sources that the certificate allows for.  [default: under half]",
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
    from sourcevet.model import SavedModel, save

    _check(data, loss_scale)
    share, why_none = _share_to_hold_out(data, certify)
    try:
        if inputs.filter == "exact":
            fitted = _exact(inputs, data, max_bad)
        else:
            fitted = _default(inputs, data, share, max_bad, loss_scale)
            if share and fitted.certificate_.risk_bound is None and fitted.held_out_.any():
                # The held-out rows bought nothing, so they may as well be learned from.
                why_none = f"{fitted.certificate_.conclusion} All kept rows are trained on."
                fitted = _default(inputs, data, None, max_bad, loss_scale)
    except NoMajorityError as error:
        print_audit(error.audit)
        raise
    trained = SavedModel.of(fitted)
    audit = as_read(trained.audit, data)
    save(replace(trained, audit=audit, notations=data.notations), out)

    print_audit(audit)
    _terminal.say()
    for line in repr(trained.certificate).split("\n") if trained.certificate else [why_none]:
        _terminal.say(line)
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
    cases = len(data.y)
    if data.items is not None:
        cases = data.items.nunique() + data.items.isna().sum()
    typical = data.sources.value_counts().median() * cases / len(data.y)
    if cases >= FEWEST_ROWS_TO_CERTIFY and typical >= FEWEST_ROWS_A_SOURCE:
        return HELD_OUT, ""
    return None, (
        f"No certificate: a useful one takes about {FEWEST_ROWS_TO_CERTIFY:,} separate cases, and "
        f"{FEWEST_ROWS_A_SOURCE} from a typical source, so no rows were held out from training. "
        f"To get one anyway, pass --certify {HELD_OUT}."
    )


def _default(
    inputs: Inputs, data: Dataset, share: float | None, max_bad: int | None, scale: float | None
) -> Any:
    from sourcevet import VettedClassifier, VettedRegressor

    vetted: VettedClassifier | VettedRegressor = VettedRegressor(loss_scale=scale)
    if data.task != "regression":
        vetted = VettedClassifier().set_params(task=data.task)
    vetted.set_params(
        certify=share,
        random_state=inputs.seed,
        trusted=inputs.trusted,
        max_bad=max_bad,
        delta=inputs.delta,
        kinds=data.kinds,
        n_jobs=inputs.jobs,
    )
    y = settled_labels(data)
    with _terminal.progress() as progress:
        known = {"gold": data.gold, "times": data.times}
        return vetted.fit(data.X, y, data.sources, data.items, progress=progress, **known)


def _exact(inputs: Inputs, data: Dataset, max_bad: int | None) -> Any:
    from sourcevet import pac

    with _terminal.progress() as progress:
        return pac.learn(
            *(data.X, data.y, data.sources),
            delta=inputs.delta,
            corrupt=max_bad,
            items=data.items,
            kinds=data.kinds,
            progress=progress,
        )
