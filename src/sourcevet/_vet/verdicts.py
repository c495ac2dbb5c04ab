"""Read each source's verdict and figures off the assessment."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._result import VERDICTS, Confusion, Example, Finding, SourceAudit, Verdict
from sourcevet._tasks.task import Array
from sourcevet._vet.assess import Assessment
from sourcevet._vet.findings import Describer
from sourcevet._vet.power import Power

MOST_CONFUSIONS = 30


def source_audits(
    describer: Describer, names: Sequence[Hashable], delta: float, more: Mapping[str, Sequence[Any]]
) -> tuple[SourceAudit, ...]:
    """Worst first. `more` holds further fields, by source."""
    found = describer.found
    tally, detectable = found.tally, Power.of(found).detectable(found)
    confusions, examples = _confusions(found), _examples(found)
    figures = np.column_stack([*qualities(found, delta), describer.weight]).round(4).tolist()
    missed = (np.array([tally.misses, tally.risk]) / np.maximum(tally.rows, 1)).round(4).T.tolist()
    audits = []
    for source, (name, rows) in enumerate(zip(names, describer.sizes.tolist(), strict=True)):
        findings, least = describer.of(source), float(detectable[source])
        verdict: Verdict = "rejected" if found.rejected[source] else "different"
        if findings and findings[0].period:
            verdict = "lapsed"
        if not findings:
            verdict = "unchecked" if math.isnan(least) else "trusted"
            numbers = dict(zip(("share", "usual"), missed[source], strict=True))
            findings = (Finding("unchecked" if math.isnan(least) else "consistent", rows, numbers),)
        quality, low, high, weight = figures[source]
        audits.append(
            SourceAudit(
                name,
                rows,
                verdict,
                quality,
                low,
                high,
                " ".join(each.text for each in findings[:2]),
                None if math.isnan(least) else least,
                tuple(dict.fromkeys(column for each in findings for column in each.columns)),
                confusions=confusions[source],
                examples=examples[source],
                findings=findings,
                weight=weight,
                **{field: values[source] for field, values in more.items()},
            )
        )
    return tuple(
        sorted(audits, key=lambda s: (VERDICTS.index(s.verdict), s.quality, str(s.source)))
    )


def typical_quality(found: Assessment) -> float:
    members = found.lens.members
    return min(
        1.0, float(found.tally.credit[members].sum() / max(found.tally.rows[members].sum(), 1))
    )


def qualities(found: Assessment, delta: float) -> tuple[Array, Array, Array]:
    """Each source's share of labels that look right, and Wilson's interval for it."""
    tally, rows = found.tally, np.maximum(found.tally.rows, 1e-9)
    share = tally.credit / rows
    if found.lens.rule.crowd is None:  # agreement with the rule, on rows of the usual difficulty
        members = found.lens.members
        share += tally.risk / rows - tally.risk[members].sum() / rows[members].sum()
    share = np.where(tally.rows > 0, share.clip(0, 1), 0.5)
    reach = ndtri(delta / 2) ** 2 / rows
    half = np.sqrt(reach * share * (1 - share) + reach**2 / 4)
    low, high = ((share + reach / 2 + side * half) / (1 + reach) for side in (-1, 1))
    return share, low.clip(0, share), high.clip(share, 1)


def quality_limits(found: Assessment, sizes: NDArray) -> tuple[tuple[int, float], ...]:
    """At each size, the quality at which half of the evenly noisy sources are rejected."""
    grid = np.unique(np.geomspace(1, max(2, 1.5 * sizes.max()), 80).round())
    share = Power.of(found).least(grid, np.full(len(grid), found.habits.usual))
    typical, labels = typical_quality(found), len(found.lens.rule.task.groups)
    limits = (1 - share) * typical + share * (1 - typical) / max(1, labels - 1)
    seen = ~np.isnan(share)
    return tuple(zip(grid[seen].astype(int).tolist(), limits[seen].round(3).tolist(), strict=True))


def _confusions(found: Assessment) -> list[tuple[Confusion, ...]]:
    counts = found.tally.confusions.tocoo()
    groups = np.fromiter(found.lens.rule.task.groups, object)
    order = np.lexsort([counts.col, -counts.data, counts.row])
    source = counts.row[order]
    rank = np.arange(len(order)) - np.searchsorted(source, source)
    order = order[(rank < MOST_CONFUSIONS) & (counts.data[order] > 0)]
    columns = (
        *groups[np.array(np.divmod(counts.col[order], len(groups)))],
        counts.data[order].astype(int),
    )
    return _by_source(found, counts.row[order], Confusion, [each.tolist() for each in columns])


def _examples(found: Assessment) -> list[tuple[Example, ...]]:
    rows = found.tally.examples.sort_values("source", kind="stable")
    labels = (found.lens.rule.task.shown(rows[name].to_numpy()) for name in ("given", "expected"))
    return _by_source(found, rows["source"].to_numpy(), Example, [rows["row"].tolist(), *labels])


def _by_source(found: Assessment, source: NDArray, shape: Any, columns: list[list]) -> list[tuple]:
    """Entries of a `shape`, which come in the order of their `source`."""
    entries = tuple(map(shape._make, zip(*columns, strict=True)))
    ends = np.searchsorted(source, np.arange(len(found.wrong) + 1)).tolist()
    return [entries[start:end] for start, end in pairwise(ends)]
