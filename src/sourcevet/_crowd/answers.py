"""The shapes that the model of shared answers takes and gives, and what a kind of label supplies.

A kind of label splits each answer into *votes* on the *parts* of its item: one part for a class or
an amount, and one for each tag of a set. The model finds the chances of each part's *candidates*,
and the kind merges those into a label.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

if TYPE_CHECKING:
    from sourcevet._crowd.tally import Tally

# Codes of classes or grades from 0, amounts, or a sparse matrix of rows by tags.
Target: TypeAlias = NDArray | sparse.csr_array
Codes: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True)
class Answers:
    """One entry an answer, of whole items, which are numbered from 0 to `items` - 1.

    `source` numbers the table's sources, so it means the same in every block. `gold` has the
    target of each of `gold_items`. `prior` is what the features say of each item, out of fold:
    items by classes or tags of probabilities, or items by (mean, standard deviation) for amounts.
    """

    source: Codes
    item: Codes
    target: Target
    items: int
    gold_items: Codes
    gold: Target
    prior: NDArray[np.float64] | None = None

    def of_items(self, items: Codes, rows: Codes) -> Answers:
        """Some `items`, in rising order, with all their `rows`."""
        place = np.full(self.items, -1)
        place[items] = np.arange(len(items))
        known = np.flatnonzero(place[self.gold_items] >= 0)
        prior = None if self.prior is None else self.prior[items]
        answered = self.source[rows], place[self.item[rows]], self.target[rows]
        return Answers(
            *answered, len(items), place[self.gold_items[known]], self.gold[known], prior
        )


@dataclass(frozen=True)
class Votes:
    """As `Answers`, of parts in place of items. A `value` is one of some `classes`, or an amount.

    Each part asks a `question`, such as a tag, and has a `count` in the fit. Where the classes are
    too many, it lists its own `candidates`.
    """

    source: Codes
    part: Codes
    value: NDArray
    parts: int
    gold_parts: Codes
    gold: NDArray
    prior: NDArray[np.float64] | None
    classes: int
    question: Codes
    count: NDArray[np.float32]
    candidates: Codes | None = None

    @classmethod
    def whole(cls, of: Answers, classes: int) -> Votes:
        """Each item is one part."""
        given = of.source, of.item, of.target, of.items, of.gold_items, of.gold, of.prior
        return cls(*given, classes, np.zeros(of.items, np.intp), np.ones(of.items, np.float32))


class Table(NamedTuple):
    """What a law makes of some votes. All are logarithms, but for `known` and `edges`.

    By cell of the tally: the likelihood by hidden kind and candidate (`logs`), and by candidate
    under a typical source's law (`plain`). By candidate and part, or by one for all parts: the
    prior's fitted `shares` of each kind, its fixed `base`, and what the features add (`hints`).
    `known` marks the true candidates of each gold part. Amounts lie between `edges`.
    """

    logs: NDArray
    plain: NDArray
    shares: NDArray
    base: NDArray
    hints: NDArray | None
    known: NDArray[np.bool_]
    edges: NDArray | None = None


class Start(NamedTuple):
    """A law starts from a vote in which each source has its `say`, and each part a `weight`."""

    say: NDArray
    weight: NDArray
    trusted: NDArray[np.bool_]
    members: NDArray[np.bool_]


class Law(Protocol):
    """How each source votes, given the truth. It settles in some `rounds` of `refit`.

    Its candidates are `alike` if they mean the same in every part.
    """

    alike: ClassVar[bool]
    rounds: ClassVar[int]

    def table(self, tally: Tally) -> Table: ...

    def refit(self, tally: Tally, table: Table, belief: NDArray) -> Self:
        """To a weighted `belief`, by hidden kind, candidate and part."""


class Beliefs(NamedTuple):
    """By candidate: the `chances` in each part, and those for each vote from the `others` alone."""

    chances: NDArray
    others: NDArray
    table: Table
    law: Any


class Inference(NamedTuple):
    """`others`, `doubt` and `credit` are by answer, and the rest is by item.

    `others` has the form of `Answers.prior`. It is the belief in the item's true label from
    everything but the answering source: the other answers, the prior and gold. Given everything,
    `doubt` is the chance that the answer needs redoing, and `credit` is how far it is right.
    A `wary` credit compares sources better, but may read too low. `bounds` hold a true amount, and
    `chances` are those of each class or tag.
    """

    label: Target
    confidence: NDArray
    others: NDArray
    doubt: NDArray
    credit: NDArray
    wary: NDArray
    bounds: NDArray | None = None
    chances: Target | None = None


class Kind(Protocol):
    """A kind of label, as in `Task`. An answer has about this many `parts`."""

    discrete: ClassVar[bool]
    parts: int
    outputs: int

    def codes(self, target: Target) -> Codes:
        """A small number for each answer, which is the same for answers that are near enough."""

    def law(self, tally: Tally, start: Start) -> Law: ...

    def split(self, answers: Answers) -> Votes: ...

    def merge(self, answers: Answers, votes: Votes, found: Beliefs, delta: float) -> Inference: ...
