"""What shared items and shared rows add to an audit: agreement, disputes and copies."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._crowd.agreement import AgreementSums, closest_pairs
from sourcevet._crowd.answers import Answers
from sourcevet._result import Audit, Dispute
from sourcevet._table.copies import copied_groups
from sourcevet._vet.assess import Assessment, Read
from sourcevet._vet.judged import Judged
from sourcevet._vet.rounds import Rounds, Settled

MOST_DISPUTES = 20


def with_agreement(
    result: Audit, read: Read, rounds: Rounds, settled: Settled, names: pd.Index
) -> Audit:
    task, answers = rounds.teacher.task, _by_source(settled.judged)
    options = {"level": task.level, "classes": len(task.classes), "pairs": closest_pairs(answers)}
    sums = read(partial(_agreement, options))
    agreement = sums.finish(names.tolist(), task.classes.tolist(), result.delta)
    return replace(result, agreement=agreement, disputed=_disputes(rounds, settled.judged))


def _by_source(judged: Judged) -> Answers:
    return replace(judged.shared[0], source=judged.source)


def _agreement(options: dict[str, Any], judged: Judged) -> AgreementSums:
    return AgreementSums.of(_by_source(judged), judged.item_keys, **options)


def _disputes(rounds: Rounds, judged: Judged) -> tuple[Dispute, ...]:
    """The sample's least sure items and, of those that are as sure, the most doubted answers'."""
    (answers, inference), rows = judged.shared, rounds.rows
    assert rows.block.items is not None
    sizes = np.bincount(answers.item)
    doubt = np.bincount(answers.item, inference.doubt) / sizes
    order = np.lexsort([-doubt, inference.confidence.round(2)])
    least = order[sizes[order] > 1][:MOST_DISPUTES]
    disputes = []
    for item, label in zip(least, rounds.teacher.task.shown(inference.label[least]), strict=True):
        at = rows.at[answers.item == item]
        votes = tuple(Counter(rows.block.y.iloc[at].tolist()).most_common())
        name, confidence = rows.block.items.iloc[at].tolist()[0], float(inference.confidence[item])
        if len(votes) > 1 and not pd.isna(name):
            disputes.append(Dispute(name, label, round(confidence, 4), votes))
    return tuple(disputes)


def departures(rounds: Rounds, settled: Settled) -> dict[str, list[float | None]]:
    """For grades and amounts, each sampled source's offset and scatter about the rule."""
    judged = settled.judged
    if (errors := rounds.teacher.task.errors(judged.ruling.belief, judged.target)) is None:
        return {}
    low, high = np.quantile(errors, [0.005, 0.995])
    found = pd.Series(errors.clip(low, high)).groupby(judged.source).agg(["mean", "std"])
    found = found.reindex(range(len(rounds.panel))).set_axis(["offset", "scatter"], axis=1)
    return {
        name: [None if np.isnan(each) else float(f"{each:.4g}") for each in values]
        for name, values in found.items()
    }


def copies(rounds: Rounds, found: Assessment) -> list[NDArray[np.intp]]:
    """Groups of sources that share mistakes on shared items, or otherwise the rows themselves."""
    if (crowd := found.lens.rule.crowd) is not None:
        groups = (np.unique(each % len(rounds.panel)) for each in getattr(crowd, "copies", ()))
        return [group for group in groups if len(group) > 1]
    return copied_groups(rounds.rows.key, rounds.rows.source)
