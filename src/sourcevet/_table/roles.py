"""Find the columns that describe how the table was put together, and not the thing in the row.

A rule that leans on one looks right on held-out rows, excuses bad sources, and fails on new rows.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from sourcevet._table.glimpse import Glimpse, standardised
from sourcevet._table.hashing import mix, row_hashes
from sourcevet._table.kinds import Kind, as_text, column_kinds
from sourcevet._table.repeats import Repeats
from sourcevet._table.restated import restatements

# Each is also the kind of the finding that reports it.
Role = Literal[
    "column_ignored",
    "column_empty",
    "column_unique",
    "column_counts_rows",
    "column_describes_source",
    "column_names_source",
    "column_names_batch",
    "column_restates_label",
    "column_runs_with_label",
    "column_decides_label",
    "column_last_resort",
]
LEAKS = ("column_counts_rows", "column_names_source", "column_names_batch", "column_restates_label")
DOUBTS = ("column_runs_with_label", "column_decides_label", "column_last_resort")

MANY = 30  # Fewer rows, or distinct values, than this show no pattern.
FEWEST_BATCHES = 8
MOST_EXAMINED = 60
CLEAR = 3.0  # Standard errors beyond which something is not taken for chance.

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|key|batch|serial)([\W_](?i:no|number))?$|[a-z]I[Dd]$"
    r"|^(?i:index|row|no\.?|#|unnamed: \d+)$"
)
_TIME_NAME = re.compile(r"(?i)timestamp|created|epoch|(^|[\W_])(ts|date|at)$")


def roles_of(seen: Glimpse, kinds: dict[str, Kind], named: Set[str]) -> dict[str, Role]:
    """The columns that are more than plain features. One `named` as in use is taken on trust."""
    if not kinds or not len(seen):
        return {}
    roles: dict[str, Role] = {}
    readable = dict(kinds)
    for name in [name for name, kind in kinds.items() if kind == "ignored"]:
        if name not in named:
            roles[name] = "column_empty" if seen.X[name].isna().all() else "column_unique"
            continue
        roles[name] = "column_ignored"
        if seen.X[name].dtype != object:  # the user's own estimator still gets it, so it may leak
            readable |= column_kinds(seen.X[[name]])
    values = {n: seen.values(n, kind) for n, kind in readable.items() if kind != "ignored"}
    final = {name for name in named if kinds.get(name) != "ignored"}
    examined = _likeliest(seen, {n: v for n, v in values.items() if n not in final})
    columns = [_Column(name, readable[name], values[name], seen) for name in examined]
    roles |= {column.name: "column_counts_rows" for column in columns if column.serial}
    values = {name: held for name, held in values.items() if roles.get(name) not in LEAKS}
    examined = [name for name in examined if name in values]
    if (copies := _own_copies(seen, {name: readable[name] for name in values})).any():
        seen, values = seen.only(~copies), {name: held[~copies] for name, held in values.items()}
    for name in examined:
        if role := _Column(name, readable[name], values[name], seen).role():
            roles[name] = role
    features = {n: v for n, v in values.items() if roles.get(n) not in LEAKS}
    for name, sure in restatements(seen, features, readable, examined).items():
        roles[name] = "column_restates_label" if sure else "column_decides_label"
    return {
        name: "column_ignored" if kind == "ignored" and roles[name] in DOUBTS else roles[name]
        for name, kind in kinds.items()
        if name in roles
    }


def _own_copies(seen: Glimpse, kinds: Mapping[str, Kind]) -> NDArray[np.bool_]:
    """Rows that a source sent before. They would make every column look like a batch."""
    X = seen.X[list(kinds)]
    identity = row_hashes(X)
    again = pd.Series(identity + mix(seen.source)).duplicated().to_numpy()
    if not again.any():
        return again
    return again & ~Repeats.of(X, kinds, seen.source, len(seen)).separate(identity)


def _likeliest(seen: Glimpse, values: Mapping[str, NDArray[np.float64]]) -> list[str]:
    """Of very many columns, those that go most with the rows' order, the source or the label."""
    names = list(values)
    if len(names) <= MOST_EXAMINED:
        return names
    raw = np.array(list(values.values())).T
    z = standardised(raw)
    with_order = (z[1:] * z[:-1]).mean(axis=0)
    with_label = ((z.T @ seen.scores / len(seen)) ** 2).max(axis=1)
    wide = np.fmax.reduce(raw) - np.fmin.reduce(raw) > len(seen) / 2
    whole = [j for j in np.flatnonzero(wide) if not (raw[:, j] % 1 > 0).any()]
    suspicion = np.maximum(with_order, with_label) + [bool(_ID_NAME.search(n)) for n in names]
    suspicion[whole] += [len(np.unique(raw[:, j])) / len(seen) for j in whole]
    return [names[j] for j in np.argsort(-suspicion, kind="stable")[:MOST_EXAMINED]]


@dataclass(frozen=True)
class _Column:
    name: str
    kind: Kind
    values: NDArray[np.float64]
    seen: Glimpse

    def role(self) -> Role | None:
        if self.kind == "text" or not self.distinct:
            return "column_names_source" if self.constant_in_each else None
        measured = self.kind != "category" and not self.named_as_id
        if self.constant_in_each:
            if measured and self.trend_across_sources:
                return None
            whole = self.kind != "number" or not (self.values % 1 > 0).any()
            names = whole and self.distinct > len(self.seen.sizes) / 2
            return "column_names_source" if names else "column_describes_source"
        if self.runs_by_source:
            real = measured and (self.label_follows or self.trend_across_sources)
            if not real or self.sorts_labels:
                return "column_names_batch"
        if self.kind == "category" or self.named_as_id:
            return self._role_of_name()
        return self._role_of_measurement() if self.distinct > MANY else None

    def _role_of_name(self) -> Role | None:
        """Boxes that were packed from a sorted table each hold one label."""
        if self.distinct < FEWEST_BATCHES or not self.in_runs or not self.sorts_labels:
            return None
        numbered = as_text(self.seen.X[self.name]).str.contains(r"\d").mean() > 0.9
        return "column_names_batch" if numbered else None

    def _role_of_measurement(self) -> Role | None:
        """A table that is sorted by its labels gives them away in whatever follows its order."""
        clock = self.kind == "date" or bool(_TIME_NAME.search(self.name))
        stamp = self.in_order and (clock or (self.distinct > len(self.seen) / 20 and self.even))
        if stamp and self.sorts_labels:
            return "column_counts_rows"
        # The table may just as well be sorted by a real feature, or the label really drift.
        if stamp and (clock or self.distinct > len(self.seen) / 2):
            return "column_runs_with_label" if self.label_follows else None
        return "column_runs_with_label" if (clock or self.in_runs) and self.sorts_labels else None

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Ranks of the distinct values. Missing is one more value."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @cached_property
    def distinct(self) -> int:
        return int(self.codes.max() + self.known.all())

    @cached_property
    def named_as_id(self) -> bool:
        return bool(_ID_NAME.search(self.name))

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """From each known value to its source's next."""
        return np.diff(self.values[self.known])[np.diff(self.seen.source[self.known]) == 0]

    @cached_property
    def tiebreak(self) -> NDArray[np.intp]:
        return np.random.default_rng(0).permutation(len(self.seen))

    @property
    def serial(self) -> bool:
        """Whole numbers that repeat far less than measurements in their range would."""
        rows = self.known & self.seen.first
        values = self.values[rows]
        if self.kind != "number" or len(values) < MANY or (values % 1).any():
            return False
        distinct = len(np.unique(values))
        if self.named_as_id and distinct > 0.9 * len(values):
            return True
        if distinct == len(values):  # a thin sample would show no repeats in any case
            pace = np.diff(values) / np.diff(self.seen.place[rows])
            if np.mean(pace == np.median(pace)) > 0.9:
                return True
        span = np.ptp(np.quantile(values, [0.01, 0.99])) / 0.98 + 1
        by_chance = len(values) + span * np.expm1(-len(values) / span)
        return bool(len(values) - distinct <= by_chance / 4 - 2.5)

    @property
    def constant_in_each(self) -> bool:
        changes = np.diff(self.codes)[np.diff(self.seen.source) == 0]
        return bool(self.codes.any() and len(changes) >= 10 and not changes.any())

    @property
    def runs_by_source(self) -> bool:
        """Whether sorting by the column gathers the rows of most sources."""
        owners = self.seen.source[np.lexsort((self.tiebreak, self.codes))][: self.known.sum()]
        sizes = np.bincount(owners)
        by_chance = sizes * (1 - sizes / len(owners))
        # Of two sources, any column in another unit does.
        if np.count_nonzero(sizes) <= 2 or by_chance.sum() < MANY:
            return False
        left = np.bincount(owners[:-1], np.diff(owners) != 0, len(sizes))
        return bool(np.quantile(left[sizes > 0] / by_chance[sizes > 0], 0.6) < 0.2)

    @cached_property
    def in_order(self) -> bool:
        rises = self.steps[self.steps != 0] > 0
        return len(rises) >= MANY and not 0.05 < rises.mean() < 0.95

    @property
    def in_runs(self) -> bool:
        """In order, or else each value's rows stand together."""
        pairs = len(np.unique(self.seen.source * len(self.seen) + self.codes))
        runs = np.count_nonzero(self.steps) + len(self.seen.sizes)
        return self.in_order or bool(runs <= 1.05 * pairs < len(self.seen) / 2)

    @property
    def even(self) -> bool:
        """Whether it keeps a steady pace, as a clock does and the tails of a measurement do not."""
        by_source = pd.Series(self.values).groupby(self.seen.source)
        share = (self.values - by_source.transform("min")) / (
            by_source.transform("max") - by_source.transform("min")
        )
        return bool((share - by_source.rank(pct=True)).abs().mean() < 0.05)

    @cached_property
    def sorts_labels(self) -> bool:
        """Whether, in the column's order, a source's labels hardly ever change."""
        seen = self.seen
        scores = seen.scores[np.lexsort((self.tiebreak, self.codes, seen.source))]
        jumps = (np.diff(scores, axis=0) ** 2).sum(axis=1) * (np.diff(seen.source) == 0)
        jumps = np.append(jumps, 0)
        # Even sorted labels change once, which in a small source is much.
        largest = pd.Series(jumps).groupby(seen.source).max().to_numpy()
        changes = seen.sums(jumps) - largest * (seen.sizes >= 10)
        by_chance = 2 * seen.sums((seen.within(seen.scores) ** 2).sum(axis=1))
        # The usual source must have labels that vary. A fine measurement orders amounts roughly.
        mixed = by_chance > seen.sizes * seen.scores.shape[1] / 2
        most = 0.02 if seen.task == "regression" else 0.1
        return bool(np.mean(mixed & (changes < most * by_chance)) > 0.5)

    @cached_property
    def label_follows(self) -> bool:
        """Whether the label goes with the column within sources, in one direction or in several."""
        seen = self.seen
        products = seen.within(self.codes)[:, None] * seen.within(seen.scores)
        sums, variances = seen.sums(products), seen.sums(products**2) + 1e-12
        together = np.abs(sums.sum(axis=0)) / np.sqrt(variances.sum(axis=0))
        apart = chdtrc(len(sums), (sums**2 / variances).sum(axis=0))
        return bool((together > CLEAR).any() or (apart < chdtrc(1, CLEAR**2)).any())

    @property
    def trend_across_sources(self) -> bool:
        """Whether the sources' mean labels lie along a line in the column.

        Bad sources that happen to be numbered last would make a step, which a line fits worse.
        No source's misfit counts for more than `CLEAR` standard errors.
        """
        seen = self.seen
        centres = pd.Series(self.values).groupby(seen.source).median().dropna().iloc[:100]
        x, sources = centres.sort_values().to_numpy(), centres.sort_values().index
        if len(np.unique(x)) < 3:
            return False
        run = x[:, None] - x
        for y in (seen.sums(seen.scores)[sources] / seen.sizes[sources, None]).T:
            slope = np.median((y[:, None] - y)[run > 0] / run[run > 0])  # Theil and Sen's
            off_line = _centred(y - slope * x)
            error = np.maximum(seen.sizes[sources] ** -0.5, 1.48 * np.median(np.abs(off_line)))
            splits = [np.append(_centred(y[:at]), _centred(y[at:])) for at in range(1, len(y))]
            residuals = np.array([off_line, _centred(y), *splits])
            line, flat, *steps = np.minimum((residuals / error) ** 2, CLEAR**2).sum(axis=1)
            if line + CLEAR**2 / 2 < flat and line < min(steps) + CLEAR:
                return True
        return False


def _centred(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values - np.median(values)
