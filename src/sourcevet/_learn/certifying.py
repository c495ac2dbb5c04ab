"""From an estimator's held-out rows to its certificate, or to the reason that there is none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import option
from sourcevet._learn.certificate import Certificate
from sourcevet._learn.holdout import Holdout
from sourcevet._result import Audit
from sourcevet._table.rows import Rows
from sourcevet._table.schema import Schema
from sourcevet._wording import count, listing, quote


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


def swayed(schema: Schema, unswayed: Schema) -> str | None:
    """The bound needs a model that would be the same had the held-out rows never been read."""
    changed = [
        name
        for name, kind in schema.kinds.items()
        if kind != unswayed.kinds[name] or (name in schema.leaks) != (name in unswayed.leaks)
    ]
    if not changed:
        return None
    return f"The held-out rows changed how {listing(map(quote, changed))} is read. {_settle()}"


def _settle() -> str:
    return f"Say with {option('kinds')} whether it is a real feature or to be ignored."


def highest_of_countings(
    certify: Callable[..., Certificate], holdout: Holdout, rows: Rows, predicted: NDArray
) -> Certificate:
    """The proved bound, raised to what other ways of counting repeated cases would give.

    Honest sources may repeat their easy cases, or their hard ones, against the assumptions.
    Raising a bound leaves it true.
    """
    y, sources = rows.y.iloc[holdout.drawn], rows.sources.iloc[holdout.drawn]
    case = holdout.case[holdout.drawn]
    proved = certify(y, predicted, sources, items=case)
    proved = replace(proved, assumptions=(*proved.assumptions, *holdout.assumptions))
    once = ~pd.Series(case).duplicated().to_numpy()
    if proved.risk_bound is None or once.all():
        return proved
    countings = [once, np.ones_like(once)] if proved.rows < len(case) else [once]
    bounds = [certify(y[at], predicted[at], sources[at]).risk_bound for at in countings]
    return replace(proved, risk_bound=max(filter(None, [proved.risk_bound, *bounds])))


def allow_for_different(certificate: Certificate, audit: Audit) -> Certificate:
    """However honest, a source with another population or a bad period is not a good one here."""
    others = sum(each.verdict in ("different", "lapsed") for each in audit.sources)
    if not others or certificate.risk_bound is None:
        return certificate
    found = f"The audit found {count(others, 'source')} to be different or lapsed"
    if certificate.sources - others < certificate.good_sources:
        reason = (
            f"{found}, so fewer than {certificate.good_sources:,} share one population. For a "
            "bound on one source's population, name it as trusted."
        )
        return replace(certificate, risk_bound=None, reason=reason)
    caveat = f"{found}. The bound is not about the population of such a source."
    return replace(certificate, assumptions=(*certificate.assumptions, caveat))
