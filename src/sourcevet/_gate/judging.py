"""Judge a delivery as the audit judges a source, but by the accepted rows alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sourcevet._gate.accepted import Accepted
from sourcevet._gate.groups import Grouping, Joined
from sourcevet._gate.reasons import Mask, Reason, once_each
from sourcevet._result import Finding
from sourcevet._table.coding import Coded
from sourcevet._table.rows import Rows
from sourcevet._table.table import Block
from sourcevet._table.times import are_dates, as_times
from sourcevet._tasks.task import Array
from sourcevet._vet.describe.findings import Findings
from sourcevet._vet.events import PRECISION
from sourcevet._vet.fit.fitted import judged
from sourcevet._vet.fit.rounds import Rounds
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.power import Power
from sourcevet._vet.read import prepare
from sourcevet._vet.run import judge_table
from sourcevet._vet.summarise.rows import Evaluator, reading

# The user is told where even this share of wrong labels might not show.
FAINT = 0.25
# Wild cells in less than this share of the rows cost only those rows, and stop nothing.
FEW_WILD = 0.01


def judge(
    new: Rows, labelled: Mask, accepted: Accepted, delta: float
) -> tuple[list[Reason], list[Finding]]:
    """The findings, and what could not be checked. Only the `labelled` rows' labels are judged.

    Many small sources may each be too small to show a fault, so half of `delta` is for the whole.
    """
    joined, settings = Joined.of(new, labelled, accepted), accepted.settings
    groupings = [joined.each(), *([joined.together()] if len(joined.names) > 1 else [])]
    # The accepted rows do not show whether the new ones repeat each other.
    schema = replace(accepted.schema, cases=replace(accepted.schema.cases, trivial=False))
    names, roles = pd.RangeIndex(len(joined.earlier)), groupings[0].roles
    task, labels = (
        accepted.task or "classification",
        accepted.labels if accepted.task else pd.Index([0.0, 1.0]),
    )
    coder, rows, trainer = prepare(
        Block(joined.sample), schema, names, roles, task, labels, settings
    )
    if not labelled.any():
        trainer = replace(trainer, learner=None, shared=False)
    clocks, results = _clocks(rows, len(new), accepted), list[Findings]()
    for grouping in groupings:
        peers, part = grouping.roles.peers, delta / 2
        sample = Sample.of(coder, trainer, grouping.apply(rows), grouping.roles, part, clocks)
        if not results:
            rule = Rounds(trainer, sample, settings.progress).fit_on(peers)
        fitted = judged(sample, rule, peers & sample.panel, peers, None)
        sizes = np.bincount(grouping.group[joined.rows.sources], minlength=len(peers))
        code, worth = partial(grouping.code, coder), partial(coder.worth, sizes=sizes)
        found, table, evaluator = judge_table(
            replace(accepted.table, rows=joined.rows),
            *(len(joined.rows), sample, fitted, Evaluator(fitted.judgement.reference, code, worth)),
        )
        results.append(Findings.of(found, reading(table, evaluator), sample, fitted.rows))

    reasons = [r for pair in zip(results, groupings, strict=True) for r in _reasons(*pair)]
    unchecked = list(_unchecked(results[-1], groupings[-1])) if labelled.any() else []
    if labelled.any() and not unchecked:
        unchecked = list(_unchecked(results[0], groupings[0]))
    return list(once_each(reasons)), unchecked


def _clocks(rows: Coded, new: int, accepted: Accepted) -> list[Array]:
    """Orders in which the accepted rows may have come: the table's, each source's, and by time."""
    place, times = (rows.position - new).clip(min=0), accepted.whole.times
    clocks = [place, accepted.writers[place] * len(accepted.whole) + place]
    return clocks if times is None else [*clocks, as_times(times.iloc[place], are_dates(times))]


def _reasons(findings: Findings, grouping: Grouping) -> Iterator[Reason]:
    """A single source's differences are the delivery's, and are not told for each of several."""
    tested, names = np.flatnonzero(grouping.roles.tested).tolist(), grouping.joined.names
    for at, group in enumerate(tested):
        for finding, examples in findings.about(group):
            numbers = finding.numbers
            if "usual" in numbers:
                numbers = {**numbers, "then": numbers["usual"], "now": numbers["share"]}
            finding = replace(finding, numbers=numbers, sources=(names[at],) * (len(tested) > 1))
            wild = finding.kind in ("wild", "wild_labels")
            if wild and (finding.rows == 1 or numbers["share"] < FEW_WILD):
                finding = replace(finding, kind="some_wild")
            # Repeats are looked for among all accepted rows.
            if finding.kind != "repeats" and (finding.action != "none" or len(tested) == 1):
                yield Reason(finding, examples)


def _unchecked(findings: Findings, grouping: Grouping) -> Iterator[Finding]:
    found, tested = findings.labels.found, grouping.roles.tested
    reference, counts, responses = found.reference, found.counts, found.responses
    # Rows tell only as much as the rule knows of them: nothing, if nobody shares their items.
    usual = np.full(len(tested), responses.usual)
    told = reference.events.information(counts.events, usual, 0 * responses.fair.offset)
    told = np.maximum(0, told - PRECISION)
    worth = told * counts.rows[reference.members].sum() / (told[reference.members].sum() + 1e-9)
    # Named sources are surely pooled, so their wrong labels would start from the flatter slope.
    flatter = responses.clean.slope if len(grouping.joined.names) > 1 else 1
    least = Power.of(found).least(worth * flatter**2, responses.asked / flatter)[tested]
    spoiled = (counts.faults @ reference.faults.misleading)[tested].clip(max=counts.size[tested])
    faint = ~(least <= FAINT) & ~found.wrong[tested] & (2 * spoiled < counts.size[tested])
    rows = int(counts.size[tested][faint].sum())
    if not responses.informative:
        yield Finding("no_rule", rows)
    elif len(least) > 1 and faint.any():
        names = np.fromiter(grouping.joined.names, object)[faint]
        yield Finding("sources_unchecked", rows, sources=tuple(names))
    elif faint.any() and np.isnan(least[0]):
        yield Finding("unchecked", rows)
    elif faint.any():
        yield Finding("labels_half_checked", rows, {"least": float(least[0])})
    if spoiled.any():
        yield Finding("labels_waiting", int(spoiled.sum()))
