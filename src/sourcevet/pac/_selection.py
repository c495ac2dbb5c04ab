"""Algorithm 1: trust each source that lies close to a majority."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from math import log

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._majority import bare_majority, has_majority
from sourcevet._table.table import Progress, quiet
from sourcevet._wording import count, listing
from sourcevet.pac._hypotheses import HypothesisClass, Pool, Rate
from sourcevet.pac._sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """What Algorithm 1 found. Arrays follow the order of `sources`.

    Attributes
    ----------
    sources, rows
        The ids in order of appearance, and the usable rows of each.
    discrepancies
        Eq. 25 for every pair; only a lower bound where `exact` is False.
    radii
        s(m_i, delta / 2N, S_i) for each source.
    """

    sources: tuple[Hashable, ...]
    rows: NDArray[np.intp]
    discrepancies: NDArray[np.float64]
    radii: NDArray[np.float64]
    delta: float
    exact: bool

    def __post_init__(self) -> None:
        for array in (self.rows, self.discrepancies, self.radii):
            array.setflags(write=False)

    @property
    def thresholds(self) -> NDArray[np.float64]:
        """The largest discrepancy at which each pair agrees."""
        return self.radii[:, None] + self.radii

    @property
    def agrees(self) -> NDArray[np.bool_]:
        return self.discrepancies <= self.thresholds

    @property
    def votes(self) -> NDArray[np.intp]:
        """How many other sources agree with each."""
        return self.agrees.sum(axis=1) - 1

    @property
    def votes_needed(self) -> int:
        return bare_majority(len(self.sources)) - 1

    @property
    def passed(self) -> NDArray[np.bool_]:
        """Which sources are in T. A source agrees with itself, so this is a majority of all N."""
        return has_majority(self.agrees)

    @property
    def trusted(self) -> list[Hashable]:
        return [self.sources[each] for each in np.flatnonzero(self.passed)]

    @property
    def rejected(self) -> list[Hashable]:
        return [self.sources[each] for each in np.flatnonzero(~self.passed)]

    @cached_property
    def tolerances(self) -> NDArray[np.float64]:
        """For each source, the discrepancy from all others that it must exceed to be rejected."""
        thresholds = self.thresholds
        np.fill_diagonal(thresholds, np.inf)
        return np.sort(thresholds, axis=1)[:, -bare_majority(len(self.sources))]

    @property
    def could_reject(self) -> bool:
        """False where the thresholds pass every source whatever its rows hold."""
        return bool((self.tolerances < 1).any())

    def to_frame(self) -> pd.DataFrame:
        """One row a source: its rows, radius, votes and whether it passed."""
        return pd.DataFrame(
            {"rows": self.rows, "radius": self.radii, "votes": self.votes, "passed": self.passed},
            index=pd.Index(self.sources, name="source", tupleize_cols=False),
        )

    def __repr__(self) -> str:
        found = f"{len(self.trusted):,} of {count(len(self.sources), 'source')} pass"
        if self.rejected:
            found += f"; not {listing(self.rejected)}"
        if not self.could_reject:
            found += "; the thresholds could not have rejected anyone"
        return f"Selection({found}{'' if self.exact else '; approximate'})"


def select(
    sample: Sample, hypotheses: HypothesisClass, rate: Rate, delta: float, progress: Progress | None
) -> Selection:
    sources = len(sample.ids)
    discrepancies = hypotheses.discrepancies(
        sample, partial(progress or quiet, "Comparing sources")
    )
    alone = (Pool(hypotheses, sample, np.array([source]), 1) for source in range(sources))
    radii = np.array([rate.radius(pool, log(delta) - log(2 * sources)) for pool in alone])
    return Selection(sample.ids, sample.sizes, discrepancies, radii, delta, hypotheses.exact)
