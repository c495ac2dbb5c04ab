"""Turn a table into matrices. Everything learned here is plain data, so model files can hold it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sourcevet._table.cells import as_words
from sourcevet._table.kinds import Kind, as_days, as_number, as_text
from sourcevet._table.rows import Features

# A word, or one character of a script that is written without spaces.
WORD = r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+"
MOST_LEVELS = 2_000


class Encoded(NamedTuple):
    """`dense`: numbers and dates, then category codes; NaN where missing or unseen.

    `sparse`: how often each word occurs, or the chosen columns of a sparse input.
    """

    dense: NDArray[np.float64]
    sparse: sparse.csr_array

    def take(self, rows: NDArray | slice) -> Encoded:
        if isinstance(rows, slice) or rows.dtype == bool or not self.dense.flags.c_contiguous:
            dense = self.dense[rows]
        else:  # several times quicker
            dense = self.dense.take(rows, axis=0)
        if not self.sparse.shape[1]:  # indexing a sparse array is slow even where it is empty
            return Encoded(dense, sparse.csr_array((len(dense), 0)))
        return Encoded(dense, self.sparse[rows])


@dataclass(frozen=True)
class Encoder:
    """`levels` holds each category's values, commonest first, and `words` each text's words."""

    kinds: Mapping[str, Kind]
    levels: Mapping[str, list[str]]
    words: Mapping[str, list[str]]
    sparse_columns: list[int]

    @classmethod
    def fit(cls, X: Features, kinds: Mapping[str, Kind], most_words: int = 50_000) -> Encoder:
        if not isinstance(X, pd.DataFrame):
            used, rows = np.unique(X.indices, return_counts=True)
            return cls({}, {}, {}, np.sort(used[_commonest(rows, most_words)]).tolist())
        texts = [name for name, kind in kinds.items() if kind == "text"]
        return cls(
            dict(kinds),
            {name: _levels(X[name]) for name, kind in kinds.items() if kind == "category"},
            {name: _vocabulary(X[name], max(1, most_words // len(texts))) for name in texts},
            [],
        )

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in ("number", "date")]

    @property
    def dense_names(self) -> list[str]:
        return [*self.numbers, *self.levels]

    def encode(self, X: Features) -> Encoded:
        if not isinstance(X, pd.DataFrame):
            chosen = X[:, self.sparse_columns].astype(np.float64)
            chosen.data[~np.isfinite(chosen.data)] = 0
            return Encoded(np.empty((X.shape[0], 0)), chosen)
        dense = self._numbers(X)
        if self.levels:
            codes = [_codes(X[name], levels) for name, levels in self.levels.items()]
            dense = np.column_stack([dense, *codes])
        counts = [_counts(X[name], words) for name, words in self.words.items() if words]
        if not counts:
            return Encoded(dense, sparse.csr_array((len(X), 0)))
        return Encoded(dense, sparse.csr_array(sparse.hstack(counts, format="csr")))

    def _numbers(self, X: pd.DataFrame) -> NDArray[np.float64]:
        columns = X[self.numbers]
        plain = all(isinstance(t, np.dtype) and t.kind in "fiub" for t in set(columns.dtypes))
        if plain and "date" not in self.kinds.values():
            values = columns.to_numpy(np.float64)
        else:
            read = {"number": as_number, "date": as_days}
            values = np.column_stack([read[self.kinds[n]](X[n]) for n in self.numbers])
        low, high = (end.reduce(values, axis=None, initial=0) for end in (np.fmin, np.fmax))
        # A number counts as infinite if its square would be.
        return values if max(-low, high) <= 1e150 else np.where(abs(values) > 1e150, np.nan, values)


def _commonest(counts: NDArray, most: int) -> NDArray[np.intp]:
    return np.argsort(-counts, kind="stable")[:most]


def _levels(column: pd.Series) -> list[str]:
    """The commonest values. A marker such as '?' is missing, unless a Categorical declares it."""
    counts = as_text(column).value_counts().sort_index()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        counts = counts[as_words(counts.index.to_series()).notna().to_numpy()]
    return counts.index[_commonest(counts.to_numpy(), MOST_LEVELS)].tolist()


def _codes(column: pd.Series, levels: list[str]) -> NDArray[np.float64]:
    codes, values = pd.factorize(as_text(column))
    known = np.append(pd.Index(levels, dtype="str").get_indexer(values), -1)[codes]
    return np.where(known < 0, np.nan, known)


def _counter(**options: object) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # slow to load, and only for text

    return CountVectorizer(token_pattern=WORD, lowercase=True, ngram_range=(1, 2), **options)


def _vocabulary(column: pd.Series, most: int) -> list[str]:
    """The words and pairs of words that at least two different texts hold."""
    texts = as_text(column).dropna().unique()
    counter = _counter(binary=True, min_df=2)
    try:
        rows = np.ravel(counter.fit_transform(texts).sum(axis=0))
    except ValueError:  # no word occurs twice
        return []
    return counter.get_feature_names_out()[np.sort(_commonest(rows, most))].tolist()


def _counts(column: pd.Series, words: list[str]) -> sparse.csr_matrix:
    codes, texts = pd.factorize(as_text(column).fillna(""))
    return _counter(vocabulary=words, dtype=np.float64).transform(texts)[codes]


def limits(column: NDArray, reach: float) -> tuple[float, float]:
    """`reach` widths past the bulk of the values, which never includes the two extremes."""
    ordered = np.sort(column[~np.isnan(column)])
    if not len(ordered):
        return 0, 0
    outer = -(-len(ordered) // 200) if len(ordered) >= 10 else 0
    low, high = ordered[outer], ordered[-1 - outer]
    if low == high:  # nearly always one value, so that its rare values are its signal
        return ordered[0], ordered[-1]
    return low - reach * (high - low), high + reach * (high - low)


def _scaling(column: NDArray, reach: float) -> tuple[float, float, float, float]:
    """The limits that a column is clipped to, and then its mean and standard deviation."""
    low, high = limits(column, reach)
    clipped = np.clip(column[~np.isnan(column)], low, high)
    return (low, high, clipped.mean(), clipped.std()) if low < high else (low, high, low, 0)


@dataclass(frozen=True)
class Design:
    """The input of a linear model: standardised numbers, one-hot categories and tf-idf words.

    Numbers are clipped to [`low`, `high`] first, so that one wild value moves nothing. Each of the
    dense and sparse parts has about unit length, so that one penalty suits tables of any width.
    """

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    centre: NDArray[np.float64]
    factor: NDArray[np.float64]
    level_counts: list[int]
    idf: NDArray[np.float64]

    @classmethod
    def fit(cls, encoder: Encoder, rows: Encoded, reach: float = 0.0) -> Design:
        """`reach` is how far past the bulk of a column, in its widths, a value is still used."""
        numbers = rows.dense[:: 1 + len(rows.dense) // 20_000, : len(encoder.numbers)]
        low, high, centre, spread = (
            np.array([_scaling(column, reach) for column in numbers.T]).reshape(-1, 4).T
        )
        scale = np.where(spread > 0, spread, np.inf) * np.sqrt(max(1, rows.dense.shape[1]))
        holding = np.bincount(rows.sparse.indices, minlength=rows.sparse.shape[1])
        return cls(
            low,
            high,
            centre,
            1 / scale,
            [len(levels) for levels in encoder.levels.values()],
            np.log((1 + len(rows.dense)) / (1 + holding)) + 1,
        )

    def matrix(self, rows: Encoded) -> NDArray[np.float64] | sparse.csr_array:
        """Dense where there are only numbers, and sparse otherwise."""
        numbers = np.maximum(rows.dense[:, : len(self.low)], self.low)
        np.minimum(numbers, self.high, out=numbers)
        numbers -= self.centre
        numbers *= self.factor
        numbers[np.isnan(numbers)] = 0
        if not self.level_counts and not len(self.idf):
            return numbers
        parts = [sparse.csr_array(numbers), self._one_hot(rows.dense), self._tf_idf(rows.sparse)]
        return sparse.hstack(parts, format="csr")

    def _one_hot(self, dense: NDArray[np.float64]) -> sparse.csr_array:
        starts = np.cumsum([0, *self.level_counts])
        columns = dense[:, len(self.low) :] + starts[:-1]
        known = ~np.isnan(columns)
        values = np.full(known.sum(), 2 / np.sqrt(max(4, dense.shape[1])))
        ends = np.append(0, known.sum(axis=1).cumsum())
        layout = (values, columns[known].astype(np.int32), ends.astype(np.int32))
        return sparse.csr_array(layout, shape=(len(dense), starts[-1]))

    def _tf_idf(self, counts: sparse.csr_array) -> sparse.csr_array:
        weighted = counts.copy()
        weighted.data = np.arcsinh(counts.data) * self.idf[counts.indices]
        lengths = np.sqrt(weighted.power(2).sum(axis=1))
        weighted.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(weighted.indptr))
        return weighted
