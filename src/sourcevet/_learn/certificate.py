"""An upper bound on the risk of any one model, from held-out rows of sources that may be bad."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._arguments import as_ids, as_seed, check_share, own_stream
from sourcevet._errors import InputError
from sourcevet._learn.risk_bound import far_above, pooled_bound, risk_bound
from sourcevet._majority import bare_majority
from sourcevet._table.labels import as_tags
from sourcevet._table.rows import as_column
from sourcevet._wording import count, listing, printable


@dataclass(frozen=True, repr=False)
class Certificate:
    """With probability 1 - `delta`, the model's risk is at most `risk_bound`.

    Attributes
    ----------
    risk_bound
        In [0, 1], or None where the assumptions are contradicted or in doubt. `reason` says how.
    loss, loss_scale
        The loss whose mean is the risk, in words, and for regression the error at which it is 1.
    observed_risk
        The mean loss on all held-out rows, those of bad sources too. It carries no guarantee.
    sources, good_sources
        How many sources there are, and how many of them are assumed to be good.
    rows
        How many held-out rows were counted.
    assumptions
        What must be true for the bound to hold, a sentence each.
    """

    risk_bound: float | None
    delta: float
    loss: str
    loss_scale: float | None
    observed_risk: float | None
    sources: int
    good_sources: int
    rows: int
    assumptions: tuple[str, ...]
    reason: str | None = None

    @property
    def conclusion(self) -> str:
        """The result in a sentence or two."""
        if self.risk_bound is None:
            return f"No bound on the risk. {printable(self.reason)}"
        if self.risk_bound >= 1:
            return (
                "The bound on the risk is 1, which says nothing: the sources that may be the good "
                "ones have too few held-out rows. Hold out more, or allow for fewer bad sources."
            )
        shown = np.ceil(self.risk_bound * 1000) / 1000
        claim = f"the error rate is at most {shown:.1%}"
        if self.loss_scale is not None:
            claim = (
                f"the mean of {self.loss} is at most {shown:.3f}: errors, each counted up to "
                f"{self.loss_scale:g}, average at most {shown * self.loss_scale:.4g}"
            )
        return (
            f"With {100 * (1 - self.delta):.10g}% confidence, {claim} "
            f"({count(self.rows, 'held-out row')}, {count(self.sources, 'source')})."
        )

    def __repr__(self) -> str:
        lines = [f"  - {printable(assumption)}" for assumption in self.assumptions]
        return "\n".join([f"Certificate: {self.conclusion}", "It assumes:", *lines])


def certify(
    y: Any,
    predicted: Any,
    sources: Any,
    *,
    items: Any = None,
    all_sources: Iterable[Hashable] = (),
    trusted: Iterable[Hashable] = (),
    rejected: Iterable[Hashable] | None = None,
    max_bad: int | None = None,
    loss_scale: float | None = None,
    delta: float = 0.05,
    random_state: Any = 0,
) -> Certificate:
    """Bound a model's risk from its predictions on held-out rows.

    The risk is that on the good sources together, each in proportion to its held-out rows.

    Parameters
    ----------
    items
        What each row labels, where rows share items. Each source's first row of an item counts.
    all_sources
        Every source, if some have no held-out row: those count towards the majority too.
    trusted, max_bad
        Sources known to be good, and the most that may be bad. By default fewer than half may be
        bad or, given `trusted`, all the others.
    rejected
        The sources that an audit of other rows found bad. If good sources differ, the bound takes
        these to be bad. By default they are those whose error here is far above a risk that
        enough others share.
    loss_scale
        For regression, with the loss min(|y - predicted| / loss_scale, 1). Fix it before looking
        at these rows. Without it, the loss is 1 for a wrong label and 0 for a right one.
    random_state
        Rounds a regression loss to 0 or 1 without changing its mean, so that counts are binomial.
    """
    check_options(max_bad, loss_scale, delta)
    y, predicted, sources = (
        _labels(y, "y"),
        _labels(predicted, "predicted"),
        as_column(sources, "sources"),
    )
    if not len(y) == len(predicted) == len(sources) or y.isna().any() or sources.isna().any():
        raise InputError("Give one label, one prediction and one source for each held-out row.")
    item = _item_codes(items, len(y))
    first = ~pd.DataFrame({"source": sources, "item": item}).duplicated().to_numpy()
    losses, sources, item = _losses(y, predicted, loss_scale)[first], sources[first], item[first]
    errors = own_stream(as_seed(random_state), "rounding").random(len(losses)) < losses

    names = pd.Index([*sources.unique(), *all_sources], dtype=object, tupleize_cols=False).unique()
    trusted = as_ids(trusted)
    if unknown := [name for name in trusted if name not in names]:
        raise InputError(f"`trusted` names {listing(unknown)}, which is not among the sources.")
    known_good = names.isin(trusted)
    good = _good_sources(len(names), int(known_good.sum()), max_bad)
    codes = names.get_indexer(sources.astype(object))
    sizes = np.bincount(codes, minlength=len(names))
    wrong, holders = np.bincount(codes, errors, len(names)), np.bincount(item)[item]

    def overlaps(most: int) -> NDArray | None:
        capped = np.minimum(holders, most)
        return np.bincount(codes, capped, len(names)) if (capped > 1).any() else None

    one_risk = risk_bound(wrong, sizes, good, known_good, delta, overlaps(good))
    alone = bool(trusted and good == known_good.sum())
    aside = (alone | names.isin(as_ids(rejected))) & ~known_good
    too_many = (~aside).sum() < good
    if too_many or (rejected is None and not alone):
        aside = far_above(wrong, sizes, good, known_good, delta) & (one_risk is not None)
    at = np.flatnonzero(~aside)
    shared, most = overlaps(len(at)), min(len(at), holders.max(initial=1))
    counts = wrong[at], sizes[at], good, known_good[at]
    pooled = pooled_bound(*counts, delta, None if shared is None else shared[at], most)
    reason = None
    if too_many and one_risk is None:
        reason = (
            f"The audit leaves fewer than {good:,} of the {count(len(names), 'source')}, and no "
            "one risk fits the held-out rows of so many. More of them seem bad than was assumed."
        )
    return Certificate(
        risk_bound=None if reason else max(pooled, one_risk or 0),
        delta=float(delta),
        loss="zero-one" if loss_scale is None else f"min(|error| / {loss_scale:g}, 1)",
        loss_scale=None if loss_scale is None else float(loss_scale),
        observed_risk=float(losses.mean()) if len(losses) else None,
        sources=len(names),
        good_sources=good,
        rows=len(losses),
        assumptions=_assumptions(len(names), good, trusted, names[aside].tolist(), alone),
        reason=reason,
    )


def check_options(max_bad: Any, loss_scale: Any, delta: Any) -> None:
    if max_bad is not None and not (isinstance(max_bad, Integral) and int(max_bad) >= 0):
        raise InputError(f"`max_bad` is {max_bad!r}. Give a number of sources: 0, 1, 2 and so on.")
    if loss_scale is not None and not (
        isinstance(loss_scale, Real) and 0 < float(loss_scale) < np.inf
    ):
        raise InputError(
            f"`loss_scale` is {loss_scale!r}. Give the size of error, above 0 and in the target's "
            "units, that counts as wholly wrong."
        )
    check_share("delta", delta)


def _labels(given: Any, name: str) -> pd.Series:
    column = as_column(given, name)
    tagged = any(map(pd.api.types.is_list_like, column.iloc[:100]))
    return as_tags(column, "multilabel") if tagged else column


def _item_codes(items: Any, rows: int) -> NDArray[np.intp]:
    """A row without an item is one of its own."""
    codes = np.full(rows, -1) if items is None else pd.factorize(as_column(items, "items"))[0]
    if len(codes) != rows:
        raise InputError("Give `items` one value for each held-out row.")
    return np.where(codes < 0, rows + np.arange(rows), codes)


def _losses(y: pd.Series, predicted: pd.Series, scale: float | None) -> NDArray[np.float64]:
    """A missing prediction is wholly wrong."""
    if scale is None:
        wrong = y.to_numpy(object) != predicted.to_numpy(object, na_value=None)
        return wrong.astype(np.float64)
    gaps = np.abs(y.to_numpy(np.float64) - predicted.to_numpy(np.float64, na_value=np.nan))
    return np.fmin(gaps / scale, 1.0)


def _good_sources(sources: int, trusted: int, max_bad: int | None) -> int:
    if max_bad is None:
        return trusted or bare_majority(sources)
    if max_bad >= sources and not trusted:
        raise InputError(
            f"`max_bad` is {max_bad:,}, but there are only {count(sources, 'source')}. Lower it."
        )
    return max(sources - int(max_bad), trusted)


def _assumptions(
    sources: int, good: int, trusted: list[Hashable], aside: list[Hashable], alone: bool
) -> tuple[str, ...]:
    """Where the trusted sources are `alone` known to be good, the risk is theirs."""
    among = f", among them {listing(trusted)}" if trusted else ""
    whose = "the trusted sources" if alone else "all the good sources"
    said = (
        f"At least {good:,} of the {count(sources, 'source')} are good{among}. The others may "
        "do anything, whether or not they were rejected.",
        "Each good source's rows are independent draws from a distribution of its own. The risk is "
        f"the mean loss on a new row from {whose} together, each in proportion to its held-out "
        "rows, against the label that the source would give. One source, or a new one, may fare "
        "worse.",
        "The good sources' held-out rows shaped neither the model nor which sources are bad: bad "
        "sources had not seen them, and the model was not picked for its certificate.",
    )
    if alone or not aside:
        return said
    verb = "is" if len(aside) == 1 else "are"
    return (*said, f"Either {listing(aside)} {verb} bad, or all the good sources have one risk.")
