"""Each source's own level of amounts, which a rule must not learn through the source's features.

Where sources differ in their features, a plain regression takes their offsets for a trend, and then
finds the honest ones off. So offsets are estimated first, as random effects: generalised least
squares takes the share 1 - sqrt(k / (n + k)) of its source's mean out of each of n rows.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from sourcevet._linear import Linear, Matrix
from sourcevet._table.coding import Coded
from sourcevet._tasks.task import Array, Task

# k: the variance of an error over that of an offset.
VARIANCE_RATIO = 4
# In the labels' spreads. One wild label is no offset.
LARGEST_LABEL = 6
# Centring makes a table dense.
MOST_DENSE_COLUMNS = 200


def large_offsets(task: Task, X: Matrix, rows: Coded, weight: Array, sources: int) -> Array:
    """By source, from the median one. Those within the size of one error are 0."""
    if X.shape[1] > MOST_DENSE_COLUMNS:
        return np.zeros(sources)
    X = X.toarray() if isinstance(X, sparse.csr_array) else X
    source, sizes = rows.source, np.bincount(rows.source, weight, sources)
    shares = weight / sizes[source]
    mean_of = sparse.csr_array((shares, (source, np.arange(len(rows)))), (sources, len(rows)))
    both = np.column_stack([np.ones(len(rows)), X, rows.target.clip(-LARGEST_LABEL, LARGEST_LABEL)])
    pooling = VARIANCE_RATIO / (sizes + VARIANCE_RATIO)
    centred = both - ((1 - np.sqrt(pooling))[:, None] * (mean_of @ both))[source]
    trend = Linear.fit(task, centred[:, :-1], centred[:, -1], weight).weights[:, 0]
    errors = both[:, -1] - both[:, :-1] @ trend
    means = mean_of @ errors
    middle = np.median(means[sizes > 0])
    offsets = (1 - pooling) * (means - middle)
    error = np.sqrt(np.average((errors - middle - offsets[source]) ** 2, weights=weight))
    return offsets * (np.abs(offsets) > error)
