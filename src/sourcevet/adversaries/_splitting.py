"""Split a table for a stress test: held-out rows that leak nothing, and a bounded rest."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sourcevet._errors import InputError
from sourcevet._table.rows import Rows
from sourcevet._table.schema import Schema

HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 10_000
FEWEST_HELD_OUT = 20
FEWEST_SOURCES = 10


def things(rows: Rows, schema: Schema) -> NDArray[np.intp]:
    """Number the things labelled: rows share a number if an item or a copy links them."""
    patterns = schema.case_numbers(replace(rows, items=None))
    if rows.items is None:
        return patterns
    items = pd.factorize(rows.items)[0]
    named = items >= 0
    links = np.ones(named.sum(), dtype=bool), (patterns[named], len(rows) + items[named])
    graph = sparse.coo_array(links, shape=(2 * len(rows),) * 2)
    return connected_components(graph, directed=False)[1][patterns]


def held_out(thing: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Whole things, drawn at random up to a fifth of the rows."""
    sizes = np.bincount(thing)
    wanted = min(HELD_OUT_SHARE * len(thing), MOST_HELD_OUT)
    order = rng.permutation(np.flatnonzero((sizes > 0) & (sizes <= wanted / 2)))
    chosen = order[sizes[order].cumsum() <= wanted]
    if len(chosen) < 2 or sizes[chosen].sum() < FEWEST_HELD_OUT:
        raise InputError(
            f"A stress test must hold out {FEWEST_HELD_OUT} rows that share no item and no "
            f"identical features with the rest. Give it at least "
            f"{FEWEST_HELD_OUT / HELD_OUT_SHARE:.0f} rows about different things."
        )
    return np.isin(thing, chosen)


def bounded(rows: Rows, most: int, trusted: Collection[Hashable], rng: np.random.Generator) -> Rows:
    """At most `most` rows, or one for each source that is needed.

    What an audit catches depends on the size of a source, so whole sources are left out first.
    """
    if len(rows) <= most:
        return rows
    codes, ids = pd.factorize(rows.sources)
    anchors = ids.isin(list(trusted))
    order = np.lexsort((rng.random(len(ids)), ~anchors))
    fitting = np.sum(np.bincount(codes)[order].cumsum() <= most)
    # Trusted sources cannot be corrupted, so they must leave room for others.
    chosen = np.append(order[: anchors.sum()][:FEWEST_SOURCES], order[anchors.sum() :])
    chosen = chosen[: max(fitting, FEWEST_SOURCES + min(anchors.sum(), FEWEST_SOURCES))]
    positions = rng.permutation(np.flatnonzero(np.isin(codes, chosen)))
    # Each source's rows are spread evenly from 0 to 1, so that all are thinned alike.
    within = pd.Series(positions).groupby(codes[positions])
    rank = (within.cumcount() / within.transform("size")).to_numpy()
    return rows.take(np.sort(positions[np.argsort(rank, kind="stable")[: max(most, len(chosen))]]))
