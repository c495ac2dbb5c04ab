"""From an estimator's held-out rows to its certificate, or to the reason that there is none."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import option
from sourcevet._learn.certificate import Certificate, certify
from sourcevet._learn.holdout import Holdout
from sourcevet._result import Audit
from sourcevet._table.rows import Rows
from sourcevet._table.schema import Schema
from sourcevet._wording import listing, quote


def obstacle(schema: Schema, given_predictions: bool) -> str | None:
    """What would void a bound, and is known before any row is held out."""
    if given_predictions:
        return (
            "The reference predictions may have been learned from any row, so no row is truly "
            "held out. For a bound, give an estimator as the reference."
        )
    if schema.doubts:
        return f"{' '.join(found.text for found in schema.doubts)} {_settle()}"
    return None


def read_differently(schema: Schema, blind: Schema) -> str | None:
    """The bound needs a model that would be the same had the held-out rows never been read."""
    columns = [
        name
        for name, kind in schema.kinds.items()
        if kind != blind.kinds[name] or (name in schema.leaks) != (name in blind.leaks)
    ]
    if not columns:
        return None
    return f"The held-out rows changed how {listing(map(quote, columns))} is read. {_settle()}"


def _settle() -> str:
    return f"Say with {option('kinds')} whether it is a real feature or to be ignored."


def certificate(
    predicted: NDArray,
    rows: Rows,
    holdout: Holdout,
    audit: Audit,
    no_bound: str | None,
    **options: Any,
) -> Certificate:
    """The proved bound, raised to what other ways of counting repeated cases would give.

    Honest sources may repeat their easy cases, or their hard ones, against the assumptions.
    Raising a bound leaves it true. `no_bound` is any reason that is already known to give none.
    """
    every, rejected = rows.sources[rows.usable].unique(), _not_learned_from(audit, rows)
    options |= {"all_sources": every, "rejected": rejected}
    y, sources = rows.y.iloc[holdout.drawn], rows.sources.iloc[holdout.drawn]
    case = holdout.case[holdout.drawn]
    proved = certify(y, predicted, sources, items=case, **options)
    proved = replace(proved, assumptions=(*proved.assumptions, *holdout.assumptions))
    if reason := no_bound or _common_change(audit):
        return replace(proved, risk_bound=None, reason=reason)
    once = ~pd.Series(case).duplicated().to_numpy()
    if proved.risk_bound is None or once.all():
        return proved
    countings = [once, np.ones_like(once)] if proved.rows < len(case) else [once]
    bounds = [certify(y[at], predicted[at], sources[at], **options).risk_bound for at in countings]
    return replace(proved, risk_bound=max(filter(None, [proved.risk_bound, *bounds])))


def _common_change(audit: Audit) -> str | None:
    """Held-out rows from before a change that reached everyone say nothing of the next rows."""
    for found in audit.findings:
        if found.kind == "common_change":
            return (
                f"{found.text} The held-out rows are from before and after that change, so they "
                "are not like new rows. For a bound, use only the rows since it."
            )
    return None


def _not_learned_from(audit: Audit, rows: Rows) -> list[Hashable]:
    """The sources that are rejected or lapsed, or have under half of the usual source's weight."""
    weights = np.asarray(audit.keep if audit.weights is None else audit.weights, dtype=float)
    source, names = pd.factorize(rows.sources[rows.usable])
    means = np.bincount(source, weights[rows.usable]) / np.bincount(source)
    return [*audit.rejected, *audit.lapsed, *names[means < np.median(means) / 2].tolist()]
