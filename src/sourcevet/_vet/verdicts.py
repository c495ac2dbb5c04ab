"""Read each source's verdict and figures off the assessment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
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
            verdict = "unchecked" if np.isnan(least) else "trusted"
            numbers = dict(zip(("share", "usual"), missed[source], strict=True))
            findings = (Finding("unchecked" if np.isnan(least) else "consistent", rows, numbers),)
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
                None if np.isnan(least) else least,
                tuple(dict.fromkeys(column for each in findings for column in each.columns)),
                confusions=tuple(confusions[source]),
                examples=tuple(examples[source]),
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
    return float(found.tally.credit[members].sum() / max(found.tally.rows[members].sum(), 1))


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


def _confusions(found: Assessment) -> dict[int, list[Confusion]]:
    counts, groups = found.tally.confusions.tocoo(), found.lens.rule.task.groups
    order = np.lexsort([counts.col, -counts.data, counts.row])
    order = order[counts.data[order] > 0]
    columns = counts.row, *np.divmod(counts.col, len(groups)), counts.data.astype(int)
    confusions: dict[int, list[Confusion]] = defaultdict(list)
    for source, expected, given, rows in zip(*(c[order].tolist() for c in columns), strict=True):
        if len(confusions[source]) < MOST_CONFUSIONS:
            confusions[source].append(Confusion(groups[expected], groups[given], rows))
    return confusions


def _examples(found: Assessment) -> dict[int, list[Example]]:
    rows, task = found.tally.examples, found.lens.rule.task
    labels = (task.shown(rows[name].to_numpy()) for name in ("given", "expected"))
    examples = defaultdict(list)
    for source, *example in zip(
        rows["source"].tolist(), rows["row"].tolist(), *labels, strict=True
    ):
        examples[source].append(Example(*example))
    return examples
