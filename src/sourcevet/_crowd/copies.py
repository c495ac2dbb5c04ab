"""Find the sources that are near copies of each other, and not merely right together.

Take a group that agrees with Cohen's kappa `k`, and one member of it. Independent sources of
that member's skill would have to know the answer with chance c = sqrt(k), and so be wrong with
chance e = (1 - c)(1 - agreement by chance). Its errors show from outside: where it is wrong,
outsiders contradict it together. If outsider m has a kappa of v_m with it, then

    cov(m agrees with it, l agrees with it) = v_m v_l e (1 - e) / c^2.

The group are copies if the covariances are too large even for sources that differed twice as often
as they do. Without two outsiders who know something, nothing can be shown, and nobody is a copy.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sourcevet._crowd.answers import Answers

# Pairs cost the square of the sources, so only the busiest are compared.
MOST_COMPARED = 300
MOST_ITEMS = 5_000
# A pair is judged once it has had this many chances to differ.
FEWEST_CHANCES = 20
# Groups are sought at each of these kappas, as copies may hide in a looser group of good sources.
LEVELS = (0.7, 0.85, 0.95)
# Hard items alone make good sources differ less often than independence would have it.
FAR_LESS = 2
STANDARD_ERRORS = 3
LEAST_SAY = 0.3


def find_copies(answers: Answers, codes: NDArray[np.intp], sources: int) -> NDArray[np.intp]:
    """Each source's voice: the lowest source among its copies, or else itself.

    Answers agree if they have the same of the `codes`.
    """
    voice = np.arange(sources)
    answered = np.bincount(answers.source, minlength=sources)
    busy = np.sort(np.argsort(-answered, kind="stable")[:MOST_COMPARED])
    busy = busy[answered[busy] >= FEWEST_CHANCES]
    if len(busy) < 2:
        return voice
    pairs = _Pairs.of(answers, codes, busy)
    linked = pairs.same_rule()
    for level in LEVELS:
        for group in pairs.copied(level):
            linked[group[0], group] = True
    _, first, group = np.unique(_components(linked), return_index=True, return_inverse=True)
    voice[busy] = busy[first[group]]
    return voice


def _components(linked: NDArray[np.bool_]) -> NDArray[np.intp]:
    return connected_components(sparse.csr_array(linked), directed=False)[1]


def _crossed(rows: NDArray, columns: NDArray, width: int) -> sparse.csr_array:
    """Count each pair of a row and a column, keeping only the rows that occur."""
    distinct, row = np.unique(rows, return_inverse=True)
    return sparse.csr_array((np.ones(len(row)), (row, columns)), (len(distinct), width))


@dataclass(frozen=True)
class _Pairs:
    """Each busy source's first answer to each item, and square tables over pairs of them."""

    given: sparse.csr_array  # Items by sources: the class plus one.
    habits: NDArray  # Classes by sources: the share of its answers.
    shared: NDArray
    agreement: NDArray
    chance: NDArray

    @classmethod
    def of(cls, answers: Answers, codes: NDArray[np.intp], busy: NDArray[np.intp]) -> _Pairs:
        width, classes = len(busy), codes.max() + 1
        rows = np.flatnonzero(np.isin(answers.source, busy))
        source = np.searchsorted(busy, answers.source[rows])
        first = np.unique(answers.item[rows] * width + source, return_index=True)[1]
        source, item, target = source[first], answers.item[rows[first]], codes[rows[first]]
        given = sparse.csr_array((target + 1, (item, source)), (answers.items, width))
        met, said = given.sign(), _crossed(item * classes + target, source, width)
        habits = np.bincount(target * width + source, minlength=classes * width).reshape(-1, width)
        habits = habits / habits.sum(0)
        shared = (met.T @ met).toarray()
        agreement = (said.T @ said).toarray() / np.maximum(shared, 1)
        return cls(given, habits, shared, agreement, habits.T @ habits)

    def same_rule(self) -> NDArray[np.bool_]:
        """Rules of one class always agree, so they are compared by where they fire.

        Not so in a table of mostly other sources, where a batch may just hold one class.
        """
        fired = np.diag(self.shared)
        of_rules = np.average(np.diag(self.chance) == 1, weights=fired) > 0.5
        overlap = self.shared / (fired + fired[:, None] - self.shared)
        return of_rules & (self.chance == 1) & (overlap >= LEVELS[1])

    def copied(self, level: float) -> Iterator[NDArray[np.intp]]:
        """The groups of copies among those whose kappa reaches `level`."""
        room = np.maximum(1 - self.chance, 1e-9)
        chances, differ = self.shared * room, (1 - self.agreement) / room
        close = (chances >= FEWEST_CHANCES) & (differ <= 1 - level)
        np.fill_diagonal(close, False)
        groups = _components(close)
        for group in np.unique(groups[close.any(1)]):
            inside = groups == group
            within, member = close & inside, int((np.diag(self.shared) * inside).argmax())
            # An upper bound on 1 - k. The root of a count has a standard error of one half.
            most = (np.sqrt((differ * chances)[within] + 1) + STANDARD_ERRORS / 2) ** 2
            kappa = 1 - FAR_LESS * np.median(most / chances[within])
            if kappa > 0 and not inside.all():
                wrong = (1 - np.sqrt(kappa)) * room[member, member]
                if self._beyond(wrong * (1 - wrong) / kappa, member, groups):
                    yield np.flatnonzero(inside)

    def _beyond(self, slope: float, member: int, groups: NDArray[np.intp]) -> bool:
        """Whether pairs of outsiders, not of one group, clearly covary more than by this slope."""
        given = self.given[self.given[:, [member]].nonzero()[0][:MOST_ITEMS]].toarray()
        said, outside = given[:, member], groups != groups[member]
        given, groups = given[:, outside], groups[outside]
        met, agrees = 1.0 * (given > 0), 1.0 * (given == said[:, None])
        # Class by class, so that outsiders who share a confusion do not count as its errors.
        classes, said = np.unique(said, return_inverse=True)
        by_class = _crossed(said, np.arange(len(said)), len(said))
        rate = by_class @ agrees / np.maximum(by_class @ met, 1)
        habit = self.habits[classes - 1][:, outside]
        knows = (np.maximum(rate - habit, 0) / np.maximum(1 - habit, 1e-9))[said] * met
        residual = (agrees - rate[said]) * met
        variance = ((residual**2).sum(0) + 1) / (met.sum(0) + 1)
        # Copies of mere guesses have no kappa with any outsider, who must count all the same.
        weight = np.maximum(knows, LEAST_SAY) * met / variance

        def over_pairs(terms: NDArray) -> float:
            return (terms.T @ terms)[groups > groups[:, None]].sum()

        excess = over_pairs(weight * residual) - slope * over_pairs(weight * knows)
        return excess > STANDARD_ERRORS * np.sqrt(over_pairs(weight**2 * variance))
