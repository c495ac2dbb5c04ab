"""The discrepancy, Algorithm 1 and Algorithm 2, on users' tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sourcevet._arguments import check_share
from sourcevet._errors import InputError, option
from sourcevet._majority import bare_majority, has_majority
from sourcevet._result import Audit, NoMajorityError
from sourcevet._table.form import in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import Rows, as_rows
from sourcevet._table.schema import Schema
from sourcevet._table.table import Progress
from sourcevet._table.task import decide_task
from sourcevet._wording import count, quote
from sourcevet.pac._certificate import (
    Adversary,
    Certificate,
    certify,
    check_adversary,
    check_minority,
)
from sourcevet.pac._finite import Finite
from sourcevet.pac._hypotheses import HypothesisClass, Pool, Rate, Rule
from sourcevet.pac._sample import Sample
from sourcevet.pac._selection import Selection, select
from sourcevet.pac._stumps import Stumps
from sourcevet.pac._verdicts import Findings, camps_audit

MOST_SOURCES = 1_000


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Algorithm 2's `rule`, with Algorithm 1's `selection`, a `certificate` and an `audit`."""

    rule: Rule
    selection: Selection
    certificate: Certificate
    audit: Audit

    def __repr__(self) -> str:
        return f"Rule: {self.rule}.\n{self.audit.conclusion}\n{self.certificate.summary}"


def discrepancy(
    hypotheses: HypothesisClass, first: tuple[Any, Any], second: tuple[Any, Any]
) -> float:
    """Eq. 25: the largest gap that any rule shows between its mean losses on two samples (X, y).

    For a `Learner` it is a lower bound.
    """
    _check_class(hypotheses)
    return hypotheses.witness(Sample.of_pair(first, second))[1]


def filter_sources(
    X: Any,
    y: Any,
    sources: Any,
    hypotheses: HypothesisClass | None = None,
    *,
    rate: Rate | None = None,
    delta: float = 0.05,
    kinds: Mapping[str, Kind] | None = None,
    progress: Progress | None = None,
) -> Selection:
    """Algorithm 1: the pairwise discrepancies, thresholds and votes. See `learn` for arguments.

    If most sources are clean, all of those pass with probability at least 1 - delta / 2.
    """
    X = in_memory(X)
    sample, hypotheses, rate = _prepare(as_rows(X, y, sources), X, kinds, hypotheses, rate, delta)
    return select(sample, hypotheses, rate, delta, progress)


def learn(
    X: Any,
    y: Any,
    sources: Any,
    hypotheses: HypothesisClass | None = None,
    *,
    rate: Rate | None = None,
    delta: float = 0.05,
    corrupt: int | None = None,
    adversary: Adversary = "flexible_set",
    items: Any = None,
    kinds: Mapping[str, Kind] | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Algorithm 2: filter, then minimise the mean loss over trusted sources, weighted equally.

    Parameters
    ----------
    hypotheses, rate
        By default `Stumps()`, and the distribution-free rate of the class.
    delta
        The chance that a clean source is rejected or that the certificate fails.
    corrupt, adversary
        What the certificate assumes: by default the most sources that are still a minority, chosen
        after seeing the data. Neither changes the filter or the rule.
    items
        What each row labels. Repeated items are not independent, and get no certificate.
    kinds, progress
        As for `sourcevet.audit`.

    Raises
    ------
    NoMajorityError
        If no majority of the sources passes, which refutes the theorem's assumption.
    """
    X = in_memory(X)
    rows = as_rows(X, y, sources, items)
    sample, hypotheses, rate = _prepare(rows, X, kinds, hypotheses, rate, delta)
    total = len(sample.ids)
    corrupt = total - bare_majority(total) if corrupt is None else corrupt
    check_minority(corrupt, total)
    check_adversary(adversary)

    selection = select(sample, hypotheses, rate, delta, progress)
    passed = selection.passed
    if not has_majority(passed):
        raise NoMajorityError(camps_audit(rows, sample, hypotheses, selection))
    best = hypotheses.minimise(sample, sample.weights(passed / passed.sum()))
    clean = Pool(hypotheses, sample, np.flatnonzero(passed), total - int(corrupt))
    certificate = certify(selection, clean, rate, best, adversary)
    findings = Findings(rows, sample, hypotheses, selection, best.rule)
    return Solution(best.rule, selection, certificate, findings.audit())


def audit(
    X: Any, y: Any, sources: Any, hypotheses: HypothesisClass | None = None, **options: Any
) -> Audit:
    """Algorithm 1's verdicts, in the same result object as `sourcevet.audit`.

    The `options` are those of `learn`.
    """
    return learn(X, y, sources, hypotheses, **options).audit


def _prepare(
    rows: Rows,
    given: Any,
    kinds: Mapping[str, Kind] | None,
    hypotheses: HypothesisClass | None,
    rate: Rate | None,
    delta: float,
) -> tuple[Sample, HypothesisClass, Rate]:
    hypotheses = Stumps() if hypotheses is None else hypotheses
    _check_class(hypotheses)
    check_share("delta", delta)
    task = "classification" if hypotheses.counts_errors else decide_task(rows.y)[0]
    sample = Sample.of(rows, given, Schema.of(rows, task, kinds))
    _check_sample(sample, hypotheses)
    rate = hypotheses.rate(sample) if rate is None else rate
    if not isinstance(rate, Rate):
        raise InputError("`rate` must be a rate, such as pac.Rademacher() or pac.VC(3).")
    rate.check(hypotheses, sample)
    return sample, hypotheses, rate


def _check_class(hypotheses: object) -> None:
    if not isinstance(hypotheses, HypothesisClass):
        raise InputError(
            "`hypotheses` must be pac.Stumps(), pac.Finite(predictors), pac.Cells(partition) or "
            "pac.Learner(estimator)."
        )


def _check_sample(sample: Sample, hypotheses: HypothesisClass) -> None:
    sources = len(sample.ids)
    # A finite class fixes its own predictions, so one observed class leaves it well defined.
    if len(sample.classes) < 2 and not isinstance(hypotheses, Finite):
        raise InputError(
            f"The labels hold only one class, {quote(sample.classes[0])}, so no source can "
            "contradict another. Check the label column."
        )
    if sources < 3:
        raise InputError(
            f"A majority needs at least 3 sources, and the rows come from {sources}. Add sources, "
            f"or name a known-good one to the default filter with {option('trusted')}."
        )
    if sources > MOST_SOURCES:
        raise InputError(
            f"The exact filter compares every pair, and takes up to {count(MOST_SOURCES, 'source')}"
            f", not {sources:,}. Use the default filter, which takes any number."
        )
