"""Whether odd cells go with the rest of their rows, as another population's do.

Choosing rows by a column leaves the law of the other columns, given that one, as it was: where
everyone is retired, everyone is old. A spoiled cell goes with nothing. So let z be the column's
normal score, and m its least-squares prediction from the other columns and the label. Among peers

    m = trend(z) + (the group's own shift) + noise,

and the likelihood of a group's m compares readings of its z: as given, as corrected, or unknown.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import CLEAR
from sourcevet._columns.faults import LABEL, Cells, Column
from sourcevet._columns.ranges import normal_scores
from sourcevet._columns.shares import FULL_VOTE, Groups, Mask, Values

Positions = NDArray[np.intp]

MOST_PEER_ROWS, MOST_OWN_ROWS, MOST_LEVELS = 4_000, 500, 6
# Where the trend in z may bend, and where a label may stop following it.
KNOTS, ENDS = (-1.5, -0.5, 0.5, 1.5), (2, 3, np.inf)
# Groups are taken to shift m by at least this share of the noise, however alike the peers are.
LEAST_SHIFT = 0.2
# A column can be seen to be out of step if the others explain this share of its variance.
LEAST_EXPLAINED = 0.2
# It is out of step in a group that surely has less than this share of the usual slope.
LEAST_KEPT = 0.4


class Readings(NamedTuple):
    """z in the rows `at`, as `given` and as `corrected`, and as the `target` in the peers' rows.

    It is set against all columns `but` some. Groups that are `suspects` in this column must not
    make their own shift usual.
    """

    target: Values
    at: Positions
    given: Values
    corrected: Values
    but: Collection[Column]
    suspects: Collection[int]


class Likelihoods(NamedTuple):
    """Log likelihoods of the cells as `given` and as `corrected`, over that of unknown cells."""

    given: float = 0.0
    corrected: float = 0.0


@dataclass(frozen=True)
class Association:
    """The `cells` of each column, the rows that are `usual` in all, and scores of the `label`."""

    cells: dict[Column, Values]
    usual: Mask
    label: Values
    groups: Groups

    def likelihoods(self, readings: Readings, levels: Collection[float] = (0,)) -> Likelihoods:
        """The corrected z may lie at any of the `levels`."""
        target, at, given, corrected, but, suspects = readings
        used = self._besides(but)
        # One half gives m, and the other its law, which the first would flatter.
        first, second = self._peer_scores[::2, used], self._peer_scores[1::2, used]
        weights = np.linalg.solve(
            self._half_products[np.ix_(used, used)], first.T @ (target[::2] - target.mean())
        )
        group = self.groups.of_row[self.peer_rows[1::2]]
        sound = ~np.isin(group, list(suspects))
        if sound.sum() < FULL_VOTE:
            return Likelihoods()
        m, z = (second @ weights)[sound], _bent(target[1::2][sound])
        middle, centre = m.mean(), z.mean(axis=0)
        m, z = m - middle, z - centre
        # Between a few groups, means go together by chance, so the trend is that within them.
        group = group[sound]
        u, v = _within(group, m[:, None])[:, 0], _within(group, z)
        if u @ v[:, 0] <= CLEAR * np.sqrt((u @ u) * (v[:, 0] @ v[:, 0]) / len(v)):
            return Likelihoods()
        trend = np.linalg.solve(v.T @ v + np.diag([0] + [1] * len(KNOTS)), v.T @ u)
        usual = m - z @ trend
        noise = usual.var()
        shift = _shift(group, usual, noise)
        thinned = _thinned(at)
        own = self.scores(at[thinned])[:, used] @ weights - middle
        tried = given, *(corrected + level for level in levels)
        errors = (own - (_bent(each[thinned]) - centre) @ trend for each in tried)
        # Both variances include that between groups. One group lacks it, so the smaller would win.
        within, free = _within(group, usual[:, None]), len(group) - len(np.unique(group))
        between = max(0, noise - (within**2).sum() / max(1, free))
        unknown = _fit(own, m.var(), shift, between)
        fits = [_fit(each, noise, shift, between) - unknown for each in errors]
        return Likelihoods(fits[0], max(fits[1:]))

    def by_label(self, readings: Readings) -> Likelihoods:
        """From the law of the label given its row.

        Honest groups may differ in how their columns go together, but they share that law.
        """
        target, at, given, corrected, but, suspects = readings
        group = self.groups.of_row[self.peer_rows]
        sound, used = ~np.isin(group, list(suspects)), self._besides({*but, LABEL})
        group, labels = group[sound], self.label[self.peer_rows[sound]]
        if sound.sum() < FULL_VOTE:
            return Likelihoods()
        terms = np.column_stack([self._peer_scores[:, used], _bent(target)])[sound]
        within = _within(group, terms)
        products = within.T @ within + np.eye(terms.shape[1])
        weights = np.linalg.solve(products, within.T @ _within(group, labels))
        centre = labels.mean(axis=0) - terms.mean(axis=0) @ weights

        def errors(terms: Values, held: Values) -> Values:
            return (held - (terms @ weights + centre).clip(labels.min(0), labels.max(0))).T

        thinned = _thinned(at)
        others, own = self.scores(at[thinned])[:, used], self.label[at[thinned]]
        usual = errors(terms, labels)
        noises = usual.var(axis=1) + 1e-9
        shifts = list(map(partial(_shift, group), usual, noises))

        def fit(z: Values) -> float:
            found = errors(np.column_stack([others, _bent(z[thinned])]), own)
            return sum(map(_fit, found, noises, shifts))

        # Where peers have few rows, the label may go on following the column, or level off.
        best, unknown = max(fit(given.clip(-end, end)) for end in ENDS), fit(np.zeros(len(at)))
        return Likelihoods(best - unknown, fit(corrected) - unknown)

    def _besides(self, columns: Collection[Column]) -> Mask:
        return ~np.isin(self._owners, [each.name for each in columns])

    def out_of_step(self, among: Collection[Column]) -> Iterator[tuple[int, Column, float, Cells]]:
        """Groups in which a column no longer goes with the others, its share of the slope there,
        and its cells: of categories, those that are not expected where they stand.
        """
        used = np.isin(self._owners, [each.name for each in among])
        owners, peers = self._owners[used], self._peer_scores[:, used]
        precision = np.linalg.inv(peers.T @ peers + np.eye(len(owners)))
        needed = LEAST_EXPLAINED + 2 * len(owners) / max(1, len(peers))
        found: dict[int, tuple[float, Column, Cells]] = {}
        for column in among:
            own = owners == column.name
            errors = precision[:, own] @ np.linalg.inv(precision[np.ix_(own, own)])
            unexplained = (peers @ errors * peers[:, own]).sum()
            if unexplained >= (1 - needed) * (peers[:, own] ** 2).sum():
                continue
            z = self._all_scores[:, used][:, own]
            m = z - self._all_scores[:, used] @ errors
            lost = self.groups.tested & (self.groups.sizes >= FULL_VOTE)
            # Another population flattens the slope within it or about the peers' mean, not both.
            # Nor is there one to lose, where only the groups' means go together.
            for first, second in ([_within(self.groups.of_row, each) for each in (m, z)], (m, z)):
                shown = second[self.peer_rows]
                usual = (first[self.peer_rows] * shown).sum() / ((shown**2).sum() + 1e-9)
                kept, error = self._slopes(first, second, max(usual, needed))
                lost &= (kept + 2 * error < LEAST_KEPT) & (usual >= needed)
            if not (self.groups.without(lost, self.groups.sizes) & lost).any():
                for group in np.flatnonzero(lost).tolist():
                    if kept[group] < found.get(group, (np.inf,))[0]:
                        at, cells = self.groups.rows_of(group), Cells()
                        if column.levels:
                            strange = ((m * (z > 0))[at].sum(axis=0) < 0).nonzero()[0]
                            cells = Cells(tuple(self._values[column][strange].tolist()))
                        found[group] = float(kept[group]), column, cells
        return ((group, column, kept, cells) for group, (kept, column, cells) in found.items())

    @cached_property
    def peer_rows(self) -> Positions:
        at = np.flatnonzero(self.usual)
        return at[:: 1 + len(at) // MOST_PEER_ROWS]

    def scores(self, at: Positions | slice) -> Values:
        """Normal scores of numbers, indicators of common categories, and the label's scores."""
        return self._raw_scores(at) - self._centre

    def _raw_scores(self, at: Positions | slice) -> Values:
        parts = [
            normal_scores(self.cells[column][at], values)[:, None]
            if column.kind == "number"
            else 2.0 * (self.cells[column][at, None] == values)
            for column, values in self._values.items()
        ]
        return np.column_stack([*parts, self.label[at]])

    @cached_property
    def _values(self) -> dict[Column, Values]:
        found = {}
        for column, cells in self.cells.items():
            known = np.sort(cells[self.peer_rows][~np.isnan(cells[self.peer_rows])])
            if column.kind == "category":
                levels, counts = np.unique(known, return_counts=True)
                found[column] = levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
            elif column.kind == "number":
                found[column] = known
        return found

    @cached_property
    def _owners(self) -> NDArray:
        """The name of each score's column."""
        widths = [1 if c.kind == "number" else len(values) for c, values in self._values.items()]
        names = np.array([*(column.name for column in self._values), LABEL.name], object)
        return np.repeat(names, [*widths, self.label.shape[1]])

    @cached_property
    def _raw_peer_scores(self) -> Values:
        return self._raw_scores(self.peer_rows)

    @cached_property
    def _centre(self) -> Values:
        return self._raw_peer_scores.sum(axis=0) / max(1, len(self.peer_rows))

    @cached_property
    def _peer_scores(self) -> Values:
        return self._raw_peer_scores - self._centre

    @cached_property
    def _all_scores(self) -> Values:
        return self.scores(slice(None))

    @cached_property
    def _half_products(self) -> Values:
        half = self._peer_scores[::2]
        return half.T @ half + np.eye(half.shape[1]) * max(1, half.shape[1] / 2)

    def _slopes(self, m: Values, z: Values, usual: float) -> tuple[Values, Values]:
        """Each group's slope of m on z as a share of the `usual` one, and its standard error."""
        products, squares = (m * z).sum(axis=1), (z * z).sum(axis=1)
        total = self.groups.count(squares) * usual + 1e-9
        error = np.sqrt(self.groups.count((products - usual * squares) ** 2)) / total
        varied = total > usual * self.groups.sizes * squares.mean() / 4
        return self.groups.count(products) / total, np.where(varied, error, np.inf)


def _thinned(at: Positions) -> slice:
    return slice(None, None, 1 + len(at) // MOST_OWN_ROWS)


def _bent(z: Values) -> Values:
    """A basis of broken lines. A label levels off, so a straight one would fault a wider range."""
    return np.column_stack([z, *(np.maximum(0, (z - at) * np.sign(at)) for at in KNOTS)])


def _within(group: Positions, values: Values) -> Values:
    """Each column, less its mean in the row's group."""
    sums = np.column_stack([np.bincount(group, each) for each in values.T])
    return values - sums[group] / np.bincount(group)[group, None]


def _fit(errors: Values, variance: float, shift: float, more: float = 0) -> float:
    """The log likelihood of one group's `errors`, whose mean has the further variance `shift`.

    They count as if they had `more` variance.
    """
    rows = len(errors)
    mean = errors.mean() ** 2 / (variance / rows + shift) + np.log(variance / rows + shift)
    return -(rows * (errors.var() + more) / variance + (rows - 1) * np.log(variance) + mean) / 2


def _shift(group: Positions, errors: Values, noise: float) -> float:
    """The variance of the groups' own shifts, by the method of moments."""
    rows, sums = np.bincount(group), np.bincount(group, errors)
    between = (sums**2 / np.maximum(rows, 1)).sum() - np.count_nonzero(rows) * noise
    free = rows.sum() - rows @ rows / rows.sum()
    return max(0, between / max(free, 1)) + LEAST_SHIFT**2 * noise
