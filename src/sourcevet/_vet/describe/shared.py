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
from sourcevet._table.coding import Coded
from sourcevet._tasks import Task
from sourcevet._tasks.amounts import Amounts
from sourcevet._vet.describe.habits import offsets
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated, Read

MOST_DISPUTES = 20


def with_agreement(
    result: Audit, read: Read, task: Task, rows: Coded, evaluated: Evaluated, names: pd.Index
) -> Audit:
    answers = _by_source(evaluated)
    options = {"level": task.level, "classes": len(task.classes), "pairs": closest_pairs(answers)}
    sums = read(partial(_agreement, task, options))
    agreement = sums.finish(names.tolist(), task.classes.tolist(), result.delta)
    return replace(result, agreement=agreement, disputed=_disputes(task, rows, evaluated))


def _by_source(evaluated: Evaluated) -> Answers:
    return replace(evaluated.shared[0], source=evaluated.source)


def _agreement(task: Task, options: dict[str, Any], evaluated: Evaluated) -> AgreementSums:
    answers = _by_source(evaluated)
    if isinstance(task, Amounts) and task.scale.bend:  # alpha is of the amounts as they were given
        answers = replace(answers, target=task.decode(answers.target) / task.scale.bend)
    return AgreementSums.of(answers, evaluated.item_keys, **options)


def _disputes(task: Task, rows: Coded, evaluated: Evaluated) -> tuple[Dispute, ...]:
    """The sample's least sure items and, of those that are as sure, the most doubted answers'."""
    answers, inference = evaluated.shared
    assert rows.block.items is not None
    sizes = np.bincount(answers.item)
    doubt = np.bincount(answers.item, inference.doubt) / sizes
    order = np.lexsort([-doubt, inference.confidence.round(2)])
    least = order[sizes[order] > 1][:MOST_DISPUTES]
    disputes = []
    for item, label in zip(least, task.shown(inference.label[least]), strict=True):
        at = rows.at[answers.item == item]
        votes = tuple(Counter(rows.block.y.iloc[at].tolist()).most_common())
        name, confidence = rows.block.items.iloc[at].tolist()[0], float(inference.confidence[item])
        if len(votes) > 1 and not pd.isna(name):
            disputes.append(Dispute(name, label, round(confidence, 4), votes))
    return tuple(disputes)


def gold_scores(evaluated: Evaluated, sources: int) -> dict[str, list[Any]]:
    """Each source's rows with gold, which the sample holds all of, and how far they are right."""
    answers, inference, source = *evaluated.shared, evaluated.source
    known = np.isin(answers.item, answers.gold_items)
    rows, right = (np.bincount(source[known], e, sources) for e in (None, inference.credit[known]))
    pairs = zip(right.tolist(), rows.tolist(), strict=True)
    shares = [round(good / all, 4) if all else None for good, all in pairs]
    return {"gold_rows": rows.tolist(), "gold_score": shares}


def departures(found: Judgement, evaluated: Evaluated) -> dict[str, list[float | None]]:
    """For grades and amounts, each sampled source's offset and scatter about the rule."""
    if (errors := found.reference.rule.task.errors(evaluated.belief, evaluated.target)) is None:
        return {}
    low, high = np.quantile(errors, [0.005, 0.995])
    moments = pd.Series(errors.clip(low, high)).groupby(evaluated.source).agg(["mean", "std"])
    moments = moments.reindex(range(len(found.wrong))).set_axis(["offset", "scatter"], axis=1)
    if found.reference.people:  # the rule allows for a steady offset
        moments["offset"] = offsets(found, evaluated)["mean"]
    return {
        name: [None if np.isnan(each) else float(f"{each:.4g}") for each in values]
        for name, values in moments.items()
    }


def copies(sample: Sample, found: Judgement) -> list[NDArray[np.intp]]:
    """Groups of sources that share mistakes on shared items, or otherwise the rows themselves."""
    if (crowd := found.reference.rule.crowd) is not None:
        groups = (np.unique(each % len(sample.sizes)) for each in crowd.copies)
        return [group for group in groups if len(group) > 1]
    return sample.coder.schema.cases.copied_groups(sample.rows)
