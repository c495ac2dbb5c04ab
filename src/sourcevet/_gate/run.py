"""The public entry to the gate."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._arguments import as_ids, drawn_seed
from sourcevet._audit import check_options, known_answers
from sourcevet._columns.shares import FULL_VOTE
from sourcevet._errors import InputError
from sourcevet._gate.accepted import Accepted
from sourcevet._gate.conform import absent_columns, conformed
from sourcevet._gate.judging import judge
from sourcevet._gate.reasons import BLANK, UNNAMED, Reason, once_each, parts_of
from sourcevet._gate.repeats import Repeats
from sourcevet._gate.vocabulary import Vocabulary
from sourcevet._result import Check, Example, Finding
from sourcevet._rule.given import UserRule
from sourcevet._table.form import Form, in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.labels import has_tags, read_labels
from sourcevet._table.rows import Rows, as_features, as_rows
from sourcevet._table.table import Progress, Threads, quiet
from sourcevet._vet.read import Settings

# Blanks and repeats must be many as well as sure, so their tests need only this part of delta.
SIDE_BUDGET = 0.1


def check(
    X: Any,
    y: Any = None,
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
    new_times: Any = None,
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
        they are one source. With None for `y`, only the columns are checked.
    against
        The accepted rows: `(X,)`, `(X, y)`, `(X, y, sources)` or `(X, y, sources, items)`. Three
        sources or more with labels are audited first, and only the kept rows are compared with.
    trusted, times
        For that audit: accepted sources known to be good, and each accepted row's time.
    new_times
        Each new row's time. Rows that differ in their time are no copies.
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
    if not isinstance(against, tuple | list) or not 1 <= len(against) <= 4:
        raise InputError("`against` must be the accepted rows: (X,), (X, y), or (X, y, sources).")
    if reference is not None and not hasattr(reference, "fit"):
        raise InputError("To judge new rows, `reference` must be an estimator, not predictions.")
    old_X, old_y, old_sources, old_items = (*against, None, None, None)[:4]
    if (items is None) != (old_items is None):
        raise InputError("Give `items` for both the new and the accepted rows, or for neither.")
    if y is not None and old_y is None:
        raise InputError("The accepted rows have no labels. Give theirs, or None for `y`.")
    old_X, old_y = in_memory(old_X), None if y is None else old_y
    old, new = (
        _rows(old_X, old_y, old_sources, old_items, times),
        _rows(X, y, sources, items, new_times),
    )
    if new.sources.hasnans:
        new = replace(new, sources=new.sources.astype(object).fillna(BLANK))
    order = getattr(getattr(old_y, "dtype", None), "categories", None)
    old = replace(old, y=read_labels(old.y, task, order is not None)[0]) if y is not None else old
    task = "multilabel" if task == "auto" and has_tags(old.y) else task
    settings = Settings(
        items=items is not None,
        trusted=as_ids(trusted),
        task=task if y is not None else "auto",
        order=order,
        gold=known_answers(None if y is None else gold, items, task),
        reference=UserRule(reference, Form.of(old_X, old.X), len(old)),
        delta=float(delta),
        seed=drawn_seed(random_state),
        kinds=kinds,
        schema=None,
        threads=Threads(n_jobs),
        progress=progress or quiet,
    )
    with settings.threads.limit():
        return _judge(new, Accepted.of(old, settings, labelled=y is not None), settings.delta)


def _rows(X: Any, y: Any, sources: Any, items: Any, times: Any) -> Rows:
    """Rows without labels all get the same placeholder."""
    X, y = in_memory(X), in_memory(y)
    if y is None and X is None:
        raise InputError(
            "There is nothing to check. Give the rows' features, their labels or both."
        )
    y = np.zeros(as_features(X).shape[0]) if y is None else y
    sources = pd.Series(UNNAMED, range(len(y))) if sources is None else sources
    return as_rows(X, y, sources, items, times)


def _judge(new: Rows, accepted: Accepted, delta: float) -> Check:
    sizes = len(new), len(accepted.whole)
    if not len(new):
        return Check(*sizes, (Finding("no_rows"),), audit=accepted.audit)
    accepted.settings.progress("Checking the new rows", 0, 0)
    absent, given = absent_columns(new, accepted), new
    new = conformed(new, accepted)

    parts = parts_of(new.sources)
    level = delta * SIDE_BUDGET / len(parts) / 10  # for each of four blanks and six runs of repeats
    vocabulary, repeats = Vocabulary(new, accepted, level), Repeats.of(new, accepted, level)
    found, unchecked = judge(new, vocabulary.readable, accepted, delta * (1 - SIDE_BUDGET))
    # One label throughout is a choice of rows, unless the rule contradicts it or there is no rule.
    if (same := vocabulary.one_label()) and (
        any(each.of_labels for each in found) or any(each.kind == "no_rule" for each in unchecked)
    ):
        found = [same, *(each for each in found if not each.of_labels)]
    if absent:  # without those columns, any rows may look alike
        missing = Reason.of("absent_columns", np.arange(len(new)), 1, 0, columns=tuple(absent))
        found = [missing, *(each for each in found if not set(each.finding.columns) & set(absent))]
    for tests in (vocabulary,) if absent else (vocabulary, repeats):
        found += once_each(reason for part in parts for reason in tests.faults(part))

    if any(reason.stops for reason in found):  # then the rest differs for that very reason
        found = [each for each in found if each.stops or "size" not in each.finding.numbers]
    if len(new) < FULL_VOTE and new.X.shape[1]:
        unchecked.append(Finding("columns_unchecked", len(new)))
    if not repeats.can_tell():
        unchecked.append(Finding("repeats_unchecked", len(new)))
    if extra := [name for name in getattr(given.X, "columns", ()) if name not in new.X]:
        found.append(Reason(Finding("added_columns", columns=tuple(extra))))
    found.sort(key=lambda reason: not reason.stops)
    labels = new.y if accepted.task else pd.Series(None, new.y.index, object)
    examples = tuple(_examples(reason, labels) for reason in found)
    findings = tuple(reason.finding for reason in found)
    return Check(*sizes, findings, examples, tuple(unchecked), accepted.audit)


def _examples(reason: Reason, y: pd.Series) -> tuple[Example, ...]:
    """With the labels as they were given, and an expected one only where labels are at fault."""
    given = y.iloc[[each.row for each in reason.examples]].astype(object)
    return tuple(
        Example(
            each.row,
            None if pd.isna(label) is True else label,
            each.expected if reason.of_labels else None,
        )
        for each, label in zip(reason.examples, given.tolist(), strict=True)
    )
