"""Read each source's verdict and figures off the judgement."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._result import VERDICTS, Confusion, Finding, SourceAudit, Verdict
from sourcevet._tasks.task import Array
from sourcevet._vet.describe.findings import Findings
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.power import Power

MOST_CONFUSIONS = 30
MODEL_WORTH = 50  # In gold items, what the model of answers knows of a source's quality.


def source_audits(
    described: Findings, names: Sequence[Hashable], delta: float, more: Mapping[str, Sequence[Any]]
) -> tuple[SourceAudit, ...]:
    """Worst first. `more` holds further fields, by source."""
    found = described.labels.found
    counts, detectable = found.counts, Power.of(found).detectable(found)
    confusions, sizes = _confusions(found), counts.size.tolist()
    figures = np.column_stack([*qualities(found, delta), described.weights]).round(4).tolist()
    misses = np.array([counts.misses, described.labels.risk])
    missed = (misses / np.maximum(counts.rows, 1)).round(4).T.tolist()
    audits = []
    for source, (name, rows) in enumerate(zip(names, sizes, strict=True)):
        about, least = described.about(source), float(detectable[source])
        findings = tuple(each.finding for each in about)
        examples = next(filter(None, (each.examples for each in about)), described.examples(source))
        verdict: Verdict = "rejected" if found.rejected[source] else "different"
        if any(each.period for each in findings) and not found.rejected[source]:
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
                examples=examples,
                findings=findings,
                weight=weight,
                **{field: values[source] for field, values in more.items()},
            )
        )
    return tuple(
        sorted(audits, key=lambda s: (VERDICTS.index(s.verdict), s.quality, str(s.source)))
    )


def typical_quality(found: Judgement) -> float:
    members = found.reference.members
    return min(
        1.0, float(found.counts.credit[members].sum() / max(found.counts.rows[members].sum(), 1))
    )


def qualities(found: Judgement, delta: float) -> tuple[Array, Array, Array]:
    """Each source's share of labels that look right, and Wilson's interval for it."""
    counts, rows = found.counts, np.maximum(found.counts.rows, 1e-9)
    share = counts.credit / rows
    if not found.reference.people:  # agreement with the rule, on rows of the usual difficulty
        members = found.reference.members
        share += counts.risk / rows - counts.risk[members].sum() / rows[members].sum()
    else:
        known, right = counts.gold.T
        rest, wary = np.maximum(counts.rows - known, 1e-9), (counts.wary - right).clip(0)
        modelled = wary / rest * (counts.credit - right).sum() / max(wary.sum(), 1e-9)
        # Gold shows what the model misses of a source. It may be easy or hard for all alike.
        missed, both = right - known * modelled, rest >= 1
        missed -= known * (missed @ both) / max(known @ both, 1)
        share = (right + rest * (modelled + missed / (known + MODEL_WORTH))) / rows
    share = np.where(counts.rows > 0, share.clip(0, 1), 0.5)
    reach = ndtri(delta / 2) ** 2 / rows
    half = np.sqrt(reach * share * (1 - share) + reach**2 / 4)
    low, high = ((share + reach / 2 + side * half) / (1 + reach) for side in (-1, 1))
    return share, low.clip(0, share), high.clip(share, 1)


def quality_limits(found: Judgement, sizes: NDArray) -> tuple[tuple[int, float], ...]:
    """At each size, the quality at which half of the evenly noisy sources are rejected."""
    grid = np.unique(np.geomspace(1, max(2, 1.5 * sizes.max()), 80).round())
    share = Power.of(found).least(grid, np.full(len(grid), found.responses.usual))
    typical, labels = typical_quality(found), len(found.reference.rule.task.groups)
    limits = (1 - share) * typical + share * (1 - typical) / max(1, labels - 1)
    seen = ~np.isnan(share)
    return tuple(zip(grid[seen].astype(int).tolist(), limits[seen].round(3).tolist(), strict=True))


def _confusions(found: Judgement) -> list[tuple[Confusion, ...]]:
    counts = found.counts.confusions.tocoo()
    groups = np.fromiter(found.reference.rule.task.groups, object)
    order = np.lexsort([counts.col, -counts.data, counts.row])
    source = counts.row[order]
    rank = np.arange(len(order)) - np.searchsorted(source, source)
    order = order[(rank < MOST_CONFUSIONS) & (counts.data[order] > 0)]
    columns = (
        *groups[np.array(np.divmod(counts.col[order], len(groups)))],
        counts.data[order].astype(int),
    )
    entries = tuple(map(Confusion._make, zip(*(each.tolist() for each in columns), strict=True)))
    ends = np.searchsorted(counts.row[order], np.arange(len(found.wrong) + 1)).tolist()
    return [entries[start:end] for start, end in pairwise(ends)]
