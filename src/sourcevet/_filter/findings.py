"""Where each source has more misses than an honest one would."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from sourcevet._filter.baseline import Baseline
from sourcevet._filter.blocs import Bloc
from sourcevet._filter.moments import Moments
from sourcevet._filter.order import order_of
from sourcevet._filter.probes import MISSES, RISK, ROWS, Probes
from sourcevet._filter.tails import matters
from sourcevet._filter.tally import Tally

# The probe that a bloc points to needs no correction for the many others.
BLOC_SHARE = 1.0

Columns = dict[str, NDArray]


def batches(sources: NDArray[np.intp], probes: Probes) -> list[NDArray[np.intp]]:
    return np.array_split(sources, 1 + len(sources) * len(probes.all) // 400_000)


def findings_of(
    baseline: Baseline, tally: Tally, sources: NDArray, blocs: list[Bloc], level: float
) -> pd.DataFrame:
    """A row for each excess that matters and is significant at `level`, allowing for all probes.

    It holds the `source` and `probe`; the `rows` and `misses`; the rate `expected`, the `rate`
    after leniency and the `peers` behind it; the normal `score`; the probe's `share` of delta; and
    whether a base rate or level could make it `excusable`.
    """
    shares = baseline.probes.shares.copy()
    shares[[bloc.probe for bloc in blocs]] = BLOC_SHARE / max(1, len(blocs))
    found = []
    for batch in batches(sources, baseline.probes):
        part = tally.take(batch)
        for columns in (_counts(baseline, part, batch, shares), *_shapes(baseline, part, batch)):
            chosen = ndtr(-columns["score"]) <= level * columns["share"]
            found.append(
                {name: np.broadcast_to(v, chosen.shape)[chosen] for name, v in columns.items()}
            )
    return pd.DataFrame({name: np.concatenate([each[name] for each in found]) for name in found[0]})


def _counts(baseline: Baseline, tally: Tally, sources: NDArray, shares: NDArray) -> Columns:
    sums = baseline.probes.of(tally.sums)
    # A cheap screen, far looser than the test.
    usual = sums[RISK] * np.minimum(
        baseline.totals[MISSES] / np.maximum(baseline.totals[RISK], 1), 1
    )
    index, probe = np.nonzero(sums[MISSES] > usual + np.sqrt(2 * usual * (1 - baseline.rates)) + 1)
    sums = sums[:, index, probe]
    expected, peers = baseline.expect(sums, probe, baseline.weights[sources[index]])
    rate = baseline.forgive(expected, probe, baseline.leniency(tally)[index])
    large = matters(sums[MISSES], sums[ROWS], rate, tally.rows[index])
    (rows, misses, _), rate, peers, probe = sums[:, large], rate[large], peers[large], probe[large]
    return {
        "source": sources[index[large]],
        "probe": probe,
        "rows": rows,
        "misses": misses,
        "expected": expected[large],
        "rate": rate,
        "peers": peers,
        "score": baseline.score(misses, rows, rate, peers, probe),
        "share": shares[probe],
        "excusable": np.array(True),
    }


def _shapes(baseline: Baseline, tally: Tally, sources: NDArray) -> Iterator[Columns]:
    """The tests that no base rate or level affects, each told by the count that goes with it."""
    probes = baseline.probes
    strays = tally.sums[:, :, probes.cells].sum(axis=2)

    def told(
        probe: int,
        sums: NDArray,
        rate: NDArray,
        score: NDArray,
        share: float,
        large: NDArray | bool = False,
    ) -> Columns:
        large = large & (sums[MISSES] > rate * sums[ROWS]) | matters(
            sums[MISSES], sums[ROWS], rate, tally.rows
        )
        return {
            "source": sources,
            "probe": np.array(probe),
            "rows": sums[ROWS],
            "misses": sums[MISSES],
            "expected": rate,
            "rate": rate,
            "peers": np.array(np.inf),
            "score": score * large,
            "share": np.array(share),
            "excusable": np.array(False),
        }

    if tally.quantities:
        above, below = probes.cells.stop, probes.cells.stop + 1
        events = np.flatnonzero(probes.family == "event")
        counts = [
            (probes.order_probe, strays),
            (0, tally.sums[:, :, 0]),
            (events[0], tally.sums[:, :, above]),
            (events[1], tally.sums[:, :, below]),
        ]
        for (probe, sums), score in zip(counts, Moments(baseline).scores(tally), strict=True):
            rate = baseline.expect(sums, np.array([probe]), 0.0).rate
            yield told(probe, sums, rate, score, probes.shape_share / len(counts))
    elif probes.shape_share:
        score, expected, lost = order_of(baseline, tally)
        rate = expected / np.maximum(tally.rows, 1)
        yield told(probes.order_probe, strays, rate, score, probes.shape_share, lost)
