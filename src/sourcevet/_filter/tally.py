"""The last reading: per-source sums, which merge by adding."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._filter.probes import ROWS, Probes
from sourcevet._filter.reading import Coded, Reading
from sourcevet._filter.reference import Reference
from sourcevet._filter.task import Opinion
from sourcevet._table.hashing import mix, uniform
from sourcevet._table.table import Block

EXAMPLES = 5
MOST_FINGERPRINTS = 200_000


@dataclass(frozen=True)
class Tally:
    """For each source: its `sums` by bin, its `labels` by group, and further totals."""

    sums: NDArray[np.float64]
    labels: NDArray[np.float64]
    answered: NDArray[np.float64]
    credit: NDArray[np.float64]
    moments: NDArray[np.float64]

    @classmethod
    def of(
        cls, probes: Probes, rows: Coded, opinion: Opinion, bins: NDArray, sources: int
    ) -> Tally:
        groups = len(probes.task.groups)
        pairs = rows.source * groups + probes.task.group_of(rows.target)
        columns = [opinion.answered, opinion.credit, *opinion.moments.T]
        totals: NDArray = np.array(
            [np.bincount(rows.source, column, sources) for column in columns]
        )
        return cls(
            probes.sums(rows.source, sources, opinion, bins),
            np.bincount(pairs, minlength=sources * groups).reshape(-1, groups).astype(float),
            answered=totals[0],
            credit=totals[1],
            moments=totals[2:].T,
        )

    @property
    def rows(self) -> NDArray[np.float64]:
        return self.sums[ROWS, :, 0]

    @property
    def quantities(self) -> bool:
        """Whether the labels are quantities, which alone have moments."""
        return bool(self.moments.shape[1])

    @property
    def alone(self) -> NDArray[np.float64]:
        """The share of each source's rows that no other source answered."""
        return 1 - self.answered / np.maximum(self.rows, 1)

    def take(self, sources: NDArray) -> Tally:
        rest = (self.labels, self.answered, self.credit, self.moments)
        return Tally(self.sums[:, sources], *(each[sources] for each in rest))

    def merge(self, other: Tally) -> Tally:
        return Tally(*(value + getattr(other, name) for name, value in vars(self).items()))


@dataclass(frozen=True)
class Summary:
    """The tally, and what only the evidence needs: confusions, example rows and fingerprints."""

    tally: Tally
    confusions: sparse.csr_array
    examples: pd.DataFrame
    fingerprints: list[pd.DataFrame]

    def merge(self, other: Summary) -> Summary:
        return Summary(
            self.tally.merge(other.tally),
            self.confusions + other.confusions,
            _most_surprising(pd.concat([self.examples, other.examples])),
            self.fingerprints + other.fingerprints,
        )


@dataclass(frozen=True)
class Summariser:
    """Summarises one block. The same object runs on a thread or on a Dask worker."""

    reading: Reading
    probes: Probes
    reference: Reference
    table_rows: int

    def __call__(self, block: Block) -> Summary:
        rows, task, sources = self.reading.code(block), self.reading.task, len(self.reading.sources)
        [opinion] = self.reference.opinions(rows, rows.target)
        bins = self.reading.regions.bins(rows.features)
        pair = task.range_of(opinion.expected) * len(task.ranges) + task.range_of(rows.target)
        shape = (sources, len(task.ranges) ** 2)
        examples = pd.DataFrame(
            {
                "source": rows.source[opinion.miss],
                "surprise": opinion.surprise[opinion.miss],
                "row": rows.position[opinion.miss],
                "given": rows.target[opinion.miss],
                "expected": opinion.expected[opinion.miss],
            }
        )
        # Sampling by the row's hash takes all of its copies or none.
        key = rows.item if self.reading.shared else rows.identity
        marked = uniform(mix(key, 2)) < MOST_FINGERPRINTS / self.table_rows
        label = pd.util.hash_array(rows.target[marked])
        return Summary(
            Tally.of(self.probes, rows, opinion, bins, sources),
            sparse.csr_array((np.ones(len(rows), dtype=np.int64), (rows.source, pair)), shape),
            _most_surprising(examples),
            [pd.DataFrame({"row": key[marked], "label": label, "source": rows.source[marked]})],
        )


def _most_surprising(examples: pd.DataFrame) -> pd.DataFrame:
    ordered = examples.iloc[np.argsort(-examples["surprise"].to_numpy())]
    return ordered.groupby("source", sort=False).head(EXAMPLES)
