"""Find the columns that describe how the table was put together, and not the thing in the row.

A rule that leans on one looks right on held-out rows, excuses bad sources, and fails on new rows.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from sourcevet._chance import CLEAR, DECISIVE
from sourcevet._table.cases import Cases
from sourcevet._table.cells import as_words
from sourcevet._table.hashing import mix, occurrences, row_hashes
from sourcevet._table.kinds import Kind, as_text, column_kinds
from sourcevet._table.recurring import ID_NAME
from sourcevet._table.restated import others_tell, restatements
from sourcevet._table.rows import Rows
from sourcevet._table.schema_sample import SchemaSample, standardised

# Each is also the kind of the finding that reports it.
Role = Literal[
    "column_ignored",
    "column_empty",
    "column_unique",
    "column_counts_rows",
    "column_describes_source",
    "column_names_source",
    "column_names_batch",
    "column_names_case",
    "column_restates_label",
    "column_runs_with_label",
    "column_decides_label",
    "column_last_resort",
]
LEAKS = (
    "column_counts_rows",
    "column_names_source",
    "column_names_batch",
    "column_names_case",
    "column_restates_label",
)
DOUBTS = ("column_runs_with_label", "column_decides_label", "column_last_resort")

MANY = 30  # Fewer rows, or distinct values, than this show no pattern.
FEWEST_BATCHES = 8
MOST_EXAMINED = 60


_TIME_NAME = re.compile(r"(?i)timestamp|created|epoch|(^|[\W_])(ts|date|at)$")
_BIRTH_NAME = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")


def roles_of(sample: SchemaSample, kinds: dict[str, Kind], named: Set[str]) -> dict[str, Role]:
    """The columns that are more than plain features. One `named` as in use is taken on trust."""
    if not kinds or not len(sample):
        return {}
    roles: dict[str, Role] = {}
    readable = dict(kinds)
    for name in [name for name, kind in kinds.items() if kind == "ignored"]:
        if name not in named:
            roles[name] = "column_unique" if as_words(sample.X[name]).count() else "column_empty"
            continue
        roles[name] = "column_ignored"
        if sample.X[name].dtype != object:  # the user's own estimator still gets it, so it may leak
            readable |= column_kinds(sample.X[[name]])
    values = {n: sample.values(n, kind) for n, kind in readable.items() if kind != "ignored"}
    final = {name for name in named if kinds.get(name) != "ignored"}
    examined = _likeliest(sample, {n: v for n, v in values.items() if n not in final})
    columns = [_Column(name, readable[name], values[name], sample) for name in examined]
    roles |= {column.name: "column_counts_rows" for column in columns if column.serial}
    values = {name: held for name, held in values.items() if roles.get(name) not in LEAKS}
    examined = [name for name in examined if name in values]
    if (copies := _own_copies(sample, {name: readable[name] for name in values})).any():
        sample, values = (
            sample.only(~copies),
            {name: held[~copies] for name, held in values.items()},
        )
        columns = [_Column(name, readable[name], values[name], sample) for name in examined]
    columns = [column for column in columns if column.name in values]
    roles |= {column.name: role for column in columns if (role := column.role())}
    features = {n: v for n, v in values.items() if roles.get(n) not in LEAKS}
    for column in columns:
        name = column.name
        if name in roles or column.kind not in ("number", "date") or column.distinct <= MANY:
            continue
        if column.clock:
            doubted = column.rule_follows(features)
        else:  # the stamp of a sorted table, shuffled since: the label has causes of its own
            flat = np.nanstd(column.values) > np.ptp(column.values[column.known]) / 5  # quick
            doubted = bool(flat) and column.sorts_labels and column.even
            doubted = doubted and others_tell(sample, features, readable, name)
        if doubted:
            roles[name] = "column_runs_with_label"
    for name, sure in restatements(sample, features, readable, examined).items():
        roles[name] = "column_restates_label" if sure else "column_decides_label"
    return {
        name: "column_ignored" if kind == "ignored" and roles[name] in DOUBTS else roles[name]
        for name, kind in kinds.items()
        if name in roles
    }


def site_columns(sample: SchemaSample, kinds: Mapping[str, Kind]) -> tuple[str, ...]:
    """The columns in use that are constant within each source."""
    used = {name: kind for name, kind in kinds.items() if kind != "ignored" and len(sample)}
    columns = (_Column(n, kind, sample.values(n, kind), sample) for n, kind in used.items())
    return tuple(column.name for column in columns if column.constant_in_each)


def _own_copies(sample: SchemaSample, kinds: Mapping[str, Kind]) -> NDArray[np.bool_]:
    """Rows that a source sent before. They would make every column look like a batch."""
    X = sample.X[list(kinds)]
    identity = row_hashes(X)
    again = occurrences(identity + mix(sample.source), sample.rank) > 0
    if not again.any():
        return again
    rows = Rows(X, sample.y, pd.Series(sample.source))
    cases = Cases.of(rows, kinds, identity, sample.source)
    return again & ~cases.coinciding(identity)


def _likeliest(sample: SchemaSample, values: Mapping[str, NDArray[np.float64]]) -> list[str]:
    """Of very many columns, those that go most with the rows' order, the source or the label."""
    names = list(values)
    if len(names) <= MOST_EXAMINED:
        return names
    raw = np.array(list(values.values())).T
    z = standardised(raw)
    with_order = (z[1:] * z[:-1]).mean(axis=0)
    with_label = ((z.T @ sample.scores / len(sample)) ** 2).max(axis=1)
    wide = np.fmax.reduce(raw) - np.fmin.reduce(raw) > len(sample) / 2
    whole = [j for j in np.flatnonzero(wide) if not (raw[:, j] % 1 > 0).any()]
    suspicion = np.maximum(with_order, with_label) + [bool(ID_NAME.search(n)) for n in names]
    suspicion[whole] += [len(np.unique(raw[:, j])) / len(sample) for j in whole]
    return [names[j] for j in np.argsort(-suspicion, kind="stable")[:MOST_EXAMINED]]


@dataclass(frozen=True)
class _Column:
    name: str
    kind: Kind
    values: NDArray[np.float64]
    sample: SchemaSample

    def role(self) -> Role | None:
        if self.kind == "text" or not self.distinct:
            return "column_names_source" if self.constant_in_each else None
        measured = self.kind != "category" and not self.named_as_id
        if self.constant_in_each:
            if self.shared_by_sources or (measured and self.trend_across_sources):
                return None
            whole = self.kind != "number" or not (self.values % 1 > 0).any()
            names = whole and self.distinct > len(self.sample.sizes) / 2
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
        packed = self
        if self.kind == "category":  # words have no order but the table's
            packed = replace(self, values=np.where(self.known, pd.factorize(self.codes)[0], np.nan))
        if self.distinct < FEWEST_BATCHES or not packed.in_runs or not packed.sorts_labels:
            return None
        numbered = as_text(self.sample.X[self.name]).str.contains(r"\d").mean() > 0.9
        return "column_names_batch" if numbered else None

    def _role_of_measurement(self) -> Role | None:
        """A table that is sorted by its labels gives them away in whatever follows its order."""
        clock = self.clock
        stamp = self.in_order and (clock or (self.distinct > len(self.sample) / 20 and self.even))
        if stamp and self.sorts_labels:
            return "column_counts_rows"
        # The table may just as well be sorted by a real feature, or the label really drift.
        if clock or (stamp and self.distinct > len(self.sample) / 2):
            return "column_runs_with_label" if self.label_follows or self.sorts_labels else None
        return "column_runs_with_label" if self.in_runs and self.sorts_labels else None

    @cached_property
    def clock(self) -> bool:
        """Whether it tells when the row was made, so that new rows will lie beyond its range."""
        if self.kind not in ("number", "date") or self.distinct <= MANY:
            return False
        if self.kind == "date" or _TIME_NAME.search(self.name):
            return not _BIRTH_NAME.search(self.name)
        low, high = np.quantile(self.values[self.known], [0.01, 0.99])
        # The years 2000 to 2040: since 1970 in seconds or finer, or written as 20250312.
        spans = [(9.4e8 * 1000**power, 2.2e9 * 1000**power) for power in range(4)]
        spans += [(2e7 * 100**power, 2.041e7 * 100**power) for power in range(4)]
        return any(first <= low and high <= last for first, last in spans)

    def rule_follows(self, features: Mapping[str, NDArray[np.float64]]) -> bool:
        """Whether the way in which the label goes with some feature changes along the column."""
        sample, others = self.sample, [v for name, v in features.items() if name != self.name]
        if not others:
            return False
        ranks = pd.DataFrame(np.column_stack(others[:MOST_EXAMINED])).rank().to_numpy()
        ties = (
            sample.within(standardised(ranks))[:, :, None] * sample.within(sample.scores)[:, None]
        )
        products = sample.within(self.codes)[:, None] * sample.within(ties.reshape(len(sample), -1))
        sums, variances = sample.sums(products), sample.sums(products**2) + 1e-12
        z = sums / np.sqrt(variances)
        # Less the source that shows it most, as one that lapses is no change for all.
        z = np.abs(z.sum(axis=0)) - np.abs(z).max(axis=0) * (len(z) > 2)
        return bool(z.max() / np.sqrt(len(sums)) > -ndtri(1e-4 / z.size))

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
        return bool(ID_NAME.search(self.name))

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """From each known value to its source's next."""
        return np.diff(self.values[self.known])[np.diff(self.sample.source[self.known]) == 0]

    @cached_property
    def position(self) -> NDArray[np.intp]:
        """Numbers below the square of the rows that sort the column, with ties as if at random."""
        return self.codes * len(self.sample) + self.sample.shuffled

    @property
    def serial(self) -> bool:
        """Whole numbers that repeat far less than measurements in their range would."""
        rows = self.known & self.sample.first
        values = self.values[rows]
        if self.kind != "number" or len(values) < MANY or (values % 1).any():
            return False
        distinct = len(np.unique(values))
        if self.named_as_id and distinct > 0.9 * len(values):
            return True
        if distinct == len(values):  # a thin sample would show no repeats in any case
            pace = np.diff(values) / np.diff(self.sample.place[rows])
            if np.mean(pace == np.median(pace)) > 0.9:
                return True
        span = np.ptp(np.quantile(values, [0.01, 0.99])) / 0.98 + 1
        by_chance = len(values) + span * np.expm1(-len(values) / span)
        return bool(len(values) - distinct <= by_chance / 4 - 2.5)

    @property
    def constant_in_each(self) -> bool:
        changes = np.diff(np.nan_to_num(self.values, nan=-1e200))[np.diff(self.sample.source) == 0]
        return bool(len(changes) >= 10 and not changes.any() and self.codes.any())

    @property
    def shared_by_sources(self) -> bool:
        """Of a column that is constant in each source: whether it sorts them into groups."""
        holders = np.bincount(self.codes[self.sample.sizes.cumsum() - 1])
        return bool(1 < np.count_nonzero(holders) <= 0.5 + holders.sum() / 2)

    @property
    def runs_by_source(self) -> bool:
        """Whether sorting by the column gathers the rows of most sources."""
        owners = self.sample.source[np.argsort(self.position)][: self.known.sum()]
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
        if self.in_order or self.distinct >= len(self.sample) / 2:
            return self.in_order
        pairs = len(np.unique(self.sample.source * len(self.sample) + self.codes))
        runs = np.count_nonzero(self.steps) + len(self.sample.sizes)
        return bool(runs <= 1.05 * pairs < len(self.sample) / 2)

    @property
    def even(self) -> bool:
        """Whether it keeps a steady pace, as a clock does and the tails of a measurement do not."""
        by_source = pd.Series(self.values).groupby(self.sample.source)
        share = (self.values - by_source.transform("min")) / (
            by_source.transform("max") - by_source.transform("min")
        )
        return bool((share - by_source.rank(pct=True)).abs().mean() < 0.05)

    @cached_property
    def sorts_labels(self) -> bool:
        """Whether, in the column's order, a source's labels hardly ever change."""
        sample = self.sample
        scores = sample.scores[np.argsort(sample.source * len(sample) ** 2 + self.position)]
        jumps = (np.diff(scores, axis=0) ** 2).sum(axis=1) * (np.diff(sample.source) == 0)
        jumps = np.append(jumps, 0)
        # Even sorted labels change once, which in a small source is much.
        largest = np.maximum.reduceat(jumps, sample.sizes.cumsum() - sample.sizes)
        changes = sample.sums(jumps) - largest * (sample.sizes >= 10)
        by_chance = 2 * sample.sums((sample.within(sample.scores) ** 2).sum(axis=1))
        # The usual source must have labels that vary. A fine measurement orders amounts roughly.
        mixed = by_chance > sample.sizes * sample.scores.shape[1] / 2
        most = 0.02 if sample.task == "regression" else 0.1
        return bool(np.mean(mixed & (changes < most * by_chance)) > 0.5)

    @cached_property
    def label_follows(self) -> bool:
        """Whether the label goes with the column within sources, in one direction or in several."""
        sample = self.sample
        products = sample.within(self.codes)[:, None] * sample.within(sample.scores)
        sums, variances = sample.sums(products), sample.sums(products**2) + 1e-12
        together = np.abs(sums.sum(axis=0)) / np.sqrt(variances.sum(axis=0))
        apart = chdtrc(len(sums), (sums**2 / variances).sum(axis=0))
        return bool((together > CLEAR).any() or (apart < chdtrc(1, CLEAR**2)).any())

    @property
    def trend_across_sources(self) -> bool:
        """Whether the sources' mean labels lie along a line in the column.

        Bad sources that happen to be numbered last would make a step, which a line fits worse.
        No source's misfit counts for more than `CLEAR` standard errors.
        """
        sample = self.sample
        centres = pd.Series(self.values).groupby(sample.source).median().dropna().iloc[:100]
        x, sources = centres.sort_values().to_numpy(), centres.sort_values().index
        if len(np.unique(x)) < 3:
            return False
        run = x[:, None] - x
        for y in (sample.sums(sample.scores)[sources] / sample.sizes[sources, None]).T:
            slope = np.median((y[:, None] - y)[run > 0] / run[run > 0])  # Theil and Sen's
            off_line = _centred(y - slope * x)
            error = np.maximum(sample.sizes[sources] ** -0.5, 1.48 * np.median(np.abs(off_line)))
            splits = [np.append(_centred(y[:at]), _centred(y[at:])) for at in range(1, len(y))]
            residuals = np.array([off_line, _centred(y), *splits])
            line, flat, *steps = np.minimum((residuals / error) ** 2, CLEAR**2).sum(axis=1)
            if line + DECISIVE < flat and line < min(steps) + CLEAR:
                return True
        return False


def _centred(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values - np.median(values)
