"""What shows only on shared items: following a column, being harsh, and being behind."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sourcevet._columns import others
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated
from sourcevet._vet.summarise.sums import by_bin

MOST_CLASSES = 5
# A label must be this much commoner inside a region than outside, beyond what the rule explains.
LEAST_CONTRAST = 0.15
FEWEST_ROWS = 20
# A kept source is worth a review if it misses this much more of its items than is expected.
BEHIND = 0.1


class Habit(NamedTuple):
    """Of its `rows` in a `region` of the grid, a `share` have the `label`. Others have `usual`."""

    region: int
    label: int
    rows: float
    share: float
    usual: float


def column_habits(found: Judgement, sample: Evaluated) -> dict[int, Habit]:
    """By source, the region in which it most clearly favours a label, as the members do not."""
    reference, source, sources = found.reference, sample.source, len(found.wrong)
    task, grid, members = reference.rule.task, reference.grid, reference.members
    if not (reference.people and task.discrete and grid.columns and found.responses.informative):
        return {}
    named, regions = grid.regions
    belief = found.responses.own.belief(reference, source, sample.belief)
    # Within each class that the rule gives, so that a confusion is no habit.
    like = source * len(task.groups) + sample.belief.argmax(axis=0)

    def within(values: Array) -> Array:
        return by_bin(grid, sample.bins, source, values * sample.count, sources) @ regions

    size, rows = np.bincount(source, sample.count, sources)[:, None], within(np.ones(len(source)))
    spread = rows * (size - rows) / np.maximum(size, 1)
    tried = np.array([each is not None for each in named]) & (2 * spread >= FEWEST_ROWS)
    least = -ndtri(reference.level / len(named) / MOST_CLASSES)
    habits, best = dict[int, Habit](), np.full(sources, least)
    for label in range(min(len(task.groups), MOST_CLASSES)):
        residual = _centred((sample.target == label) - np.exp(belief[label]), like)
        sums, given = within(residual), within(sample.target == label)
        variance = np.bincount(source, residual**2 * sample.count, sources)[:, None] / (size + 1e-9)
        own, theirs = spread + 1e-9, others(spread, members) + 1e-9
        contrast = sums / own - ((members @ sums - sums * members[:, None]) / theirs).clip(0)
        clear = contrast / np.sqrt((variance + 1e-9) * (1 / own + 1 / theirs))
        clear *= tried & (contrast > LEAST_CONTRAST)
        usual = others(given, members) / np.maximum(others(rows, members), 1)
        for each in np.flatnonzero(clear.max(axis=1) > best * 1.001).tolist():
            at = each, int(clear[each].argmax())
            best[each] = clear[at]
            habits[each] = Habit(at[1], label, rows[at], given[at] / rows[at], usual[at])
    return habits


def behind(found: Judgement, expected: Array) -> NDArray[np.bool_]:
    """The kept sources that have far more misses than are `expected`, and no harder cases.

    That accuses nobody, so Benjamini and Hochberg's bound on the share of false ones will do.
    """
    reference, counts, p_values = found.reference, found.counts, found.responses.p_alike
    ordered = np.sort(p_values)
    passed = ordered[ordered <= reference.level * np.arange(1, len(ordered) + 1)]
    clear = (p_values <= passed.max(initial=-1)) & ~found.vouched & ~found.rejected
    clear &= reference.people and len(clear) > 2 and found.responses.informative
    clear &= True if found.lapses is None else ~found.lapses.sources
    return clear & (counts.misses - expected > BEHIND * counts.rows)


def harsh(found: Judgement, sample: Evaluated) -> dict[int, dict[str, float]]:
    """The `offset` and its `size`, of raters who lie half a usual scatter from the consensus."""
    if not (found.reference.people and found.reference.rule.task.ordered):
        return {}
    gaps = offsets(found, sample)
    scatter, error = gaps["std"].median(), -ndtri(found.reference.level / 2) * gaps["sem"]
    clear = gaps["mean"][gaps["mean"].abs() > np.maximum(error, scatter / 2)]
    return {s: {"offset": e, "size": abs(e) / (abs(e) + 4 * scatter)} for s, e in clear.items()}


def offsets(found: Judgement, sample: Evaluated) -> pd.DataFrame:
    """By source, for grades and amounts: the `mean` of its answers less the consensus, and more."""
    task, (answers, inference) = found.reference.rule.task, sample.shared
    gaps = answers.target - inference.label[answers.item]
    if task.level == "interval":
        gaps = task.decode(answers.target) - task.decode(inference.label)[answers.item]
    gaps = gaps.clip(*np.quantile(gaps, [0.005, 0.995]))
    compared = np.bincount(answers.item)[answers.item] > 1
    moments = pd.Series(gaps[compared]).groupby(sample.source[compared]).agg(["mean", "std", "sem"])
    return moments.reindex(range(len(found.wrong)))


def _centred(values: Array, group: NDArray[np.intp]) -> Array:
    return values - pd.Series(values).groupby(group).transform("mean").to_numpy()
