"""How far each source's rows lie from the other members', in their columns and in their classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from sourcevet._columns import Gap
from sourcevet._tasks.task import Array
from sourcevet._vet.populations import MEDIAN_GAP
from sourcevet._vet.reference import Reference, Sources
from sourcevet._vet.summarise.sums import Counts

# A source is called another population if this share of its rows lies elsewhere than usual.
DIFFERENT = 0.1
# How fast a rule may fail away from its rows. Among the minefields of the landmine data, a shift
# of one standard deviation in the main column, a divergence of a half, leaves nothing of it.
DECAY = 4.0
# A column about the site explains an offset once this many other members share its value.
FEWEST_PEERS = 2
# The members show how the rule fares as far out as this many of them lie, or a tenth of them.
FEWEST_BEYOND = 5
# A class mix is honest within this factor on the odds, or this many of the sources' own spreads.
MIX_ODDS, MIX_SPREADS = 30, 4
# Only so many classes, the commonest, are counted one by one.
MOST_LABELS = 50


@dataclass(frozen=True)
class Shift:
    """`sizes` are by source and column: the share of its rows that surely lie elsewhere.

    `apart` is 1 - exp(-DECAY * D), where D sums the columns' divergences by their relevance to the
    rule. `novelty` leaves out twice the members' typical D, whose effect their own slopes show,
    and the columns about the site. `beyond` leaves out the D that nearly all members stay within.
    `levels` has each source's bin in each column about the site, the most relevant last, and a
    source is `unseen` where too few members share one.
    """

    sizes: Array
    apart: Array
    novelty: Array
    beyond: Array
    unseen: Sources
    levels: list[NDArray[np.intp]]

    @classmethod
    def of(cls, reference: Reference, sums: Counts) -> Shift:
        counts = sums.bins.sum(axis=1)
        grid, members, none = reference.grid, reference.members, np.zeros(len(counts))
        columns = np.split(counts, grid.starts[1:], axis=1)[: len(grid.columns)]
        if not columns:
            return cls(np.zeros((len(counts), 0)), none, none, none, none > 0, [])

        chance = 0.05 / max(1, reference.relevance.sum())

        def gaps(peers: Sources) -> Array:
            each = [
                Gap.of(column, peers, reference.level / len(columns), chance) for column in columns
            ]
            return np.array(each).transpose(1, 2, 0)

        divergence, sizes = gaps(members)
        odd = sizes[:, ~reference.site].max(axis=1, initial=0)
        # One odd source among few would make all the others look odd.
        if (members & (odd > (usual := max(DIFFERENT, 2 * np.median(odd[members]))))).any():
            divergence, sizes = gaps(members & (odd <= usual))
        if len(reference.profiles):
            # More rows of classes that the rule knows are no rows that it does not know.
            classes, cells = len(reference.profiles), sums.confusions.tocoo()
            mix = sparse.csr_array(
                (cells.data, (cells.row, cells.col // classes)), (len(counts), classes)
            )
            expected = np.split(mix @ reference.profiles, grid.starts[1:], axis=1)[: len(columns)]
            explained = [Gap.of(each, members, 1, chance=1).divergence for each in expected]
            divergence = np.maximum(0, divergence - np.transpose(explained))
        # A backdoor must not pass for another population, so what its rows can add is left out.
        rows = columns[0].sum(axis=1) + 1e-9
        piled = (
            counts[:, grid.starts[-2] + 1 :].sum(axis=1) / rows * (1 + np.log(rows.sum() / rows))
        )
        spared = divergence - piled[:, None] * ~grid.triggers.spare(grid.columns)
        relevant = np.maximum(0, spared) * reference.relevance
        far = relevant @ ~reference.site
        weights = np.sqrt(counts[members].sum(axis=1)) + 1e-9
        most = 1 - min(0.1, FEWEST_BEYOND / members.sum())
        typical, reach = np.quantile(
            far[members], [0.5, most], weights=weights, method="inverted_cdf"
        )
        site = np.flatnonzero(reference.site)
        site = site[np.argsort(reference.relevance[site], kind="stable")]
        levels = [columns[at].argmax(axis=1) for at in site]
        # The rule knows a kind of site the better, the more members are of that kind.
        apart = far + sum(
            relevant[:, at] * FEWEST_PEERS / np.maximum(_peers(level, members), FEWEST_PEERS)
            for at, level in zip(site, levels, strict=True)
        )
        distances = np.maximum(0, [apart, far - 2 * typical, far - reach])
        apart, novelty, beyond = -np.expm1(-DECAY * distances)
        return cls(sizes, apart, novelty, beyond, lacks_peers(levels, members), levels)


def lacks_peers(levels: list[NDArray[np.intp]], peers: Sources) -> Sources:
    """Whether too few of the other `peers` share a source's level of some column."""
    lacking = (_peers(level, peers) < FEWEST_PEERS for level in levels)
    return np.any([np.zeros_like(peers), *lacking], axis=0)


def _peers(level: NDArray[np.intp], peers: Sources) -> Array:
    return np.bincount(level, peers)[level] - peers


def class_weights(counts: Array, peers: Sources) -> Array:
    """By source and class, the weight that brings a class mix back to the peers' range.

    Choosing rows by their class is honest, so it is 1 unless the mix is far outside that range.
    """
    sizes, weights = counts.sum(axis=1, keepdims=True), np.ones(counts.shape)
    if not (peers := peers & (sizes[:, 0] > 0)).any():
        return weights
    larger, rest = peers & (sizes[:, 0] >= np.median(sizes[peers]) / 2), sizes - counts
    odds = np.log((counts + 0.5) / (rest + 0.5))
    centre = np.median(odds[larger], axis=0)
    spread = np.median(np.abs(odds[larger] - centre), axis=0) / MEDIAN_GAP
    edge = centre + np.maximum(np.log(MIX_ODDS), MIX_SPREADS * spread)
    # A class that most sources lack has no usual share, and a source that has it adds knowledge.
    known = np.median(counts[larger], axis=0) > 0
    beyond = known & (odds - np.sqrt(1 / (counts + 0.5) + 1 / (rest + 0.5)) > edge)
    allowed = (rest + 1) * expit(edge) / expit(-edge)
    return np.where(beyond, np.minimum(1, allowed / np.maximum(counts, 1)), weights)


def label_counts(confusions: sparse.csr_array, labels: int) -> Array:
    """By source, its rows with each of the commoner labels, from its confusions."""
    cells, own = confusions.tocoo(), np.zeros((confusions.shape[0], min(labels, MOST_LABELS)))
    common = cells.col % labels < own.shape[1]
    np.add.at(own, (cells.row[common], cells.col[common] % labels), cells.data[common])
    return own
