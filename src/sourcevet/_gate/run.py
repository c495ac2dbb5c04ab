"""The public entry to the gate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._arguments import as_ids, as_seed
from sourcevet._audit import check_options, known_answers
from sourcevet._errors import InputError
from sourcevet._gate.accepted import Accepted
from sourcevet._gate.columns import Columns
from sourcevet._gate.conform import absent_columns, conformed
from sourcevet._gate.labels import judge_labels
from sourcevet._gate.reasons import BLANK, UNNAMED, Mask, Reason, once_each, parts_of
from sourcevet._gate.repeats import Repeats
from sourcevet._gate.vocabulary import Vocabulary
from sourcevet._result import Check, Example, Finding
from sourcevet._rule.reference import Reference
from sourcevet._table.form import Form, in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.labels import has_tags, read_labels
from sourcevet._table.rows import Rows, as_rows
from sourcevet._table.table import Progress, Threads, quiet
from sourcevet._vet.faults import FEWEST_VALUES
from sourcevet._vet.run import Settings
from sourcevet._vet.sums import MOST_EXAMPLES

# The labels' part of delta. Every other fault must be large as well as sure, so it needs little.
LABEL_BUDGET = 0.8


def check(
    X: Any,
    y: Any,
    sources: Any = None,
    items: Any = None,
    *,
    against: Sequence[Any],
    trusted: Iterable[Hashable] | Hashable | None = None,
    task: str = "auto",
    delta: float = 0.05,
    random_state: Any = 0,
    gold: Mapping[Any, Any] | pd.Series | None = None,
    times: Any = None,
    reference: Any = None,
    kinds: Mapping[str, Kind] | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Judge new rows against accepted ones, and say whether they may go in.

    It stops wrong, blank or unknown labels; columns that are absent, empty, stuck, swapped, recoded
    or in another unit; stand-ins for missing values; and rows sent before or repeated. Another
    population passes.

    Parameters
    ----------
    X, y, sources, items
        The new rows, as for `audit`, but in memory. Columns are matched by name. Without `sources`
        they are one source.
    against
        The accepted rows: `(X, y)`, `(X, y, sources)` or `(X, y, sources, items)`. Three sources or
        more are audited first, and only the kept rows teach.
    trusted, times
        For that audit: accepted sources known to be good, and each accepted row's time.
    delta
        The accepted chance of stopping an honest delivery.
    reference
        An estimator to be the rule.
    task, random_state, gold, kinds, n_jobs, progress
        As for `audit`. The accepted rows decide the task and the kinds.

    Raises
    ------
    NoMajorityError
        If the accepted sources split into camps.
    InputError
        If nothing can be learned from the accepted rows.
    """
    check_options(delta, kinds, n_jobs)
    if not isinstance(against, tuple | list) or not 2 <= len(against) <= 4:
        raise InputError("`against` must be the accepted rows: (X, y), or (X, y, sources).")
    if reference is not None and not hasattr(reference, "fit"):
        raise InputError("To judge new rows, `reference` must be an estimator, not predictions.")
    old_X, old_y, old_sources, old_items = (*against, None, None)[:4]
    if (items is None) != (old_items is None):
        raise InputError("Give `items` for both the new and the accepted rows, or for neither.")
    old_X = in_memory(old_X)
    old, new = _rows(old_X, old_y, old_sources, old_items, times), _rows(X, y, sources, items)
    if new.sources.hasnans:
        new = replace(new, sources=new.sources.astype(object).fillna(BLANK))
    order = getattr(getattr(old_y, "dtype", None), "categories", None)
    old = replace(old, y=read_labels(old.y, task, order is not None)[0])
    task = "multilabel" if task == "auto" and has_tags(old.y) else task
    settings = Settings(
        items=items is not None,
        trusted=as_ids(trusted),
        task=task,
        order=order,
        gold=known_answers(gold, items, task),
        reference=Reference(reference, Form.of(old_X, old.X), len(old)),
        delta=float(delta),
        seed=int(np.random.RandomState(as_seed(random_state)).randint(2**31 - 10)),
        kinds=kinds,
        schema=None,
        threads=Threads(n_jobs),
        progress=progress or quiet,
    )
    with settings.threads.limit():
        return _judge(new, Accepted.learn(old, new.sources, settings), settings.delta)


def _rows(X: Any, y: Any, sources: Any, items: Any, times: Any = None) -> Rows:
    if sources is None and y is not None:
        sources = pd.Series(UNNAMED, range(len(in_memory(y))))
    return as_rows(in_memory(X), in_memory(y), sources, items, times)


def _judge(new: Rows, accepted: Accepted, delta: float) -> Check:
    sizes = len(new), len(accepted.whole)
    if not len(new):
        return Check(*sizes, (Finding("no_rows"),), audit=accepted.audit)
    accepted.settings.progress("Checking the new rows", 0, 0)
    absent, given, none = absent_columns(new, accepted), new, np.empty(0, np.intp)
    new = conformed(new, accepted)

    parts = parts_of(new.sources)
    level = delta * (1 - LABEL_BUDGET) / len(parts) / 3  # for each of the three below
    vocabulary = Vocabulary.of(new, accepted, level / 4)
    columns = Columns.of(new, absent, accepted, level)
    repeats = Repeats.of(new, accepted, level / 6)
    of_labels, of_columns, of_rows = (
        list(once_each((part, reason) for part in parts for reason in tests.faults(part)))
        for tests in (vocabulary, columns, repeats)
    )
    if absent:  # without those columns, any rows may look alike
        missing = Reason.of("absent_columns", np.arange(len(new)), 1, 0, columns=tuple(absent))
        of_columns, of_rows = [missing, *of_columns], []

    waiting = _spoiled(of_columns, new.sources)
    readable = np.flatnonzero(~waiting & new.y.notna().to_numpy() & ~vocabulary.unknown)
    found, unchecked = [*of_columns, *of_labels, *of_rows], list[Finding]()
    if len(readable):
        judged, unchecked = judge_labels(new.take(readable), accepted, delta * LABEL_BUDGET)
        # What is left of a faulty delivery differs for that very reason.
        faulty = any(reason.stops for reason in found)
        found += [reason for reason in judged if reason.stops or not faulty]
    if waiting.any():
        unchecked.append(Finding("labels_waiting", int(waiting.sum())))
    if len(new) < FEWEST_VALUES and new.X.shape[1]:
        unchecked.append(Finding("columns_unchecked", len(new)))
    if not repeats.can_tell():
        unchecked.append(Finding("repeats_unchecked", len(new)))
    if extra := [name for name in getattr(given.X, "columns", ()) if name not in new.X]:
        found.append(Reason(Finding("added_columns", columns=tuple(extra)), none))

    found.sort(key=lambda reason: not reason.stops)
    findings = tuple(reason.finding for reason in found)
    examples = tuple(_examples(reason, new.y) for reason in found)
    return Check(*sizes, findings, examples, tuple(unchecked), accepted.audit)


def _spoiled(reasons: list[Reason], sources: pd.Series) -> Mask:
    """The rule cannot speak for a row with a faulty cell, and would blame its label."""
    spoiled = np.zeros(len(sources), bool)
    for finding, rows, _ in (reason for reason in reasons if reason.stops):
        if finding.kind in ("stand_in", "empty_column"):
            spoiled[rows] = True
        else:  # the cells that look right may be wrong as well
            spoiled |= sources.isin(finding.sources).to_numpy() if finding.sources else True
    return spoiled


def _examples(reason: Reason, y: pd.Series) -> tuple[Example, ...]:
    rows = reason.rows[:MOST_EXAMPLES].tolist()
    given = y.iloc[rows].astype(object)
    labels = given.where(given.notna(), None).tolist()
    return tuple(map(Example, rows, labels, reason.expected or [None] * len(rows)))
