"""The default filter from end to end: count, sample, learn, judge every row, and report."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import NoMajorityError
from sourcevet._result import Audit
from sourcevet._rule.reference import Reference
from sourcevet._rule.rule import Teacher
from sourcevet._table.census import Census
from sourcevet._table.coding import Coder
from sourcevet._table.encoding import Encoder
from sourcevet._table.kinds import Kind
from sourcevet._table.sampling import draw
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block, MemoryTable, Progress, Table, Threads
from sourcevet._table.times import are_dates
from sourcevet._tasks import TASKS
from sourcevet._vet import checks, gold, notes, shared
from sourcevet._vet.assess import Assessment, Sources
from sourcevet._vet.camps import find_majority
from sourcevet._vet.constants import LEAST_GAIN, LEAST_NOISE
from sourcevet._vet.effects import effects
from sourcevet._vet.findings import Describer
from sourcevet._vet.judged import Judge, Judged
from sourcevet._vet.outputs import Outputs
from sourcevet._vet.rounds import Rounds, Settled
from sourcevet._vet.verdicts import quality_limits, source_audits, typical_quality

# Beliefs of up to this many numbers are kept in memory from one reading to the next.
MOST_HELD = 40_000_000


@dataclass(frozen=True)
class Settings:
    """`order` lists the labels of a pandas categorical. `gold` is indexed by item."""

    items: bool
    trusted: Sequence[Hashable]
    task: str
    order: pd.Index | None
    gold: pd.Series
    reference: Reference
    delta: float
    seed: int
    kinds: Mapping[str, Kind] | None
    schema: Schema | None
    threads: Threads
    progress: Progress


def run(table: Table, census: Census, settings: Settings) -> Audit:
    names, sizes = census.sources.index, census.sources["rows"].to_numpy()
    trusted = checks.trusted_sources(census, settings.trusted, settings.items)
    name, reason, labels = checks.task_of(census, settings.task, settings.order, settings.gold)
    known = settings.gold.index if settings.items else None
    sample = Block(draw(table, census, trusted, known, settings.seed))
    coder, rounds = prepare(sample, names, trusted, name, labels, settings)
    checks.enough_sources(names, trusted, rounds.teacher.shared)

    anchors = trusted & rounds.panel
    if not anchors.any():
        anchors = gold.anchors(rounds)
    settled, camps = find_majority(rounds, anchors, sizes)
    found, judge = settled.assessment, _judge(table, coder, rounds, settled, sizes)
    if len(sample.rows) < sizes.sum() or not isinstance(table, MemoryTable):
        if settings.items or judge.repeats is not None:
            table = table.grouped(coder.group_key)
        read = partial(_read, table, judge)
        found = Assessment.of(found.lens, read, lambda *_: settled.assessment.noise.clean)
    else:
        table = replace(table, parts=[sample.rows.y.index.to_numpy()])
        judge = replace(judge, held={Judge.name(sample): settled.judged})
    checks.trusted_agree(names, trusted, found.wrong & trusted)

    outputs, task = Outputs(judge, found, settled.strangers), rounds.teacher.task
    weights, doubt = outputs.of_rows(settled.judged)
    costs = effects(rounds, settled.judged, weights, doubt, sizes)
    describer = Describer(
        found, settled, sizes, outputs.mean_weights(rounds.rows.source, weights), costs
    )
    more = gold.scores(rounds) | shared.departures(rounds, settled)
    if describer.chronicle:
        more["timeline"] = describer.chronicle.timelines()
    result = Audit(
        source_audits(describer, names.tolist(), settings.delta, more),
        "default",
        name,
        reason,
        settings.delta,
        classes=tuple(labels.tolist()) if len(task.classes) else (),
        columns=dict(coder.schema.kinds),
        typical_quality=round(typical_quality(found), 4),
        limits=quality_limits(found, sizes),
        trusted=checks.ordered(names[trusted]),
        camps=tuple(checks.ordered(names[camp]) for camp in camps),
        copies=tuple(
            sorted((checks.ordered(names[g]) for g in shared.copies(rounds, found)), key=str)
        ),
        missing_labels=census.missing_labels,
        missing_sources=census.missing_sources,
    )
    if found.lens.rule.crowd is not None:
        result = shared.with_agreement(result, partial(_read, table, judge), rounds, settled, names)
    result = result.noting(
        *notes.about(result, found, rounds.rows, weights > 0, names), *coder.schema.findings
    )
    fill = outputs.fill(sizes.sum() == census.given_rows)
    if camps:
        nothing = table.by_row(_no_rows, {"keep": False, "weights": 0.0})
        raise NoMajorityError(replace(notes.without_majority(result), **nothing))
    consensus = table.collect(outputs.by_item) if settings.items else None
    result = replace(result, consensus=consensus, **table.by_row(outputs.by_row, fill))
    return result.noting(*notes.on_doubts(result, describer, doubt))


def prepare(
    sample: Block,
    names: pd.Index,
    trusted: Sources,
    name: str,
    labels: pd.Index,
    settings: Settings,
) -> tuple[Coder, Rounds]:
    """Decide how the table is read, and read the sample."""
    schema = settings.schema or Schema.of(sample.rows, name, settings.kinds)
    X = sample.rows.X
    task = TASKS[name].fit(labels, sample.rows.y, sample.hashes)
    task = task if settings.items else task.for_features(sample.rows.y)
    encoder = Encoder.fit(X, schema.kinds, most_words=min(50_000, 1_000_000 // task.outputs))
    dates = None if sample.rows.times is None else are_dates(sample.rows.times)
    coder = Coder(names, schema, encoder, task.encode, settings.gold.index, settings.seed, dates)
    rows = coder(sample)
    learner = settings.reference.learner(task, encoder, schema, rows, settings.seed)
    item, first = rows.items
    # A source's own repeats share nothing.
    pairs = len(pd.unique(item * len(names) + rows.source))
    sharing = settings.items and pairs - len(first) > LEAST_NOISE * pairs
    sharing = sharing or bool((rows.gold >= 0).any())
    checks.something_to_go_by(learner is not None or X.shape[1] > 0, settings.items)
    checks.gold_is_used(settings.gold.index, sample.rows.items, rows.gold)
    known = task.answers(checks.as_labelled(settings.gold, labels, name))
    teacher = Teacher(task, learner, sharing, known, trusted, settings.threads, settings.seed)
    return coder, Rounds.prepare(teacher, encoder, rows, dates, settings.delta, settings.progress)


def _judge(table: Table, coder: Coder, rounds: Rounds, settled: Settled, sizes: Any) -> Judge:
    lens = settled.assessment.lens
    # Repeats must be brought together, which is worth it only where the sample shows some.
    repeated = np.mean(rounds.counts[0] < 1) > LEAST_GAIN
    repeats = replace(rounds.repeats, sizes=sizes) if repeated else None
    small = isinstance(table, MemoryTable) and sizes.sum() * lens.rule.task.outputs <= MOST_HELD
    return Judge(
        coder, lens.rule, lens.grid, repeats, lens.faults, {} if small else None, lens.calendar
    )


def _read(table: Table, judge: Judge, summarise: Callable[[Judged], Any]) -> Any:
    return table.reduce(partial(_summary, judge, summarise), "Checking every row").held


@dataclass(frozen=True)
class _Maybe:
    """A summary, or none of a block that has no usable row."""

    held: Any

    def merge(self, other: _Maybe) -> _Maybe:
        if self.held is None or other.held is None:
            return other if self.held is None else self
        return _Maybe(self.held.merge(other.held))


def _summary(judge: Judge, summarise: Callable[[Judged], Any], block: Block) -> _Maybe:
    return _Maybe(summarise(judge(block)) if len(block.rows) else None)


def _no_rows(block: Block) -> pd.DataFrame:
    return pd.DataFrame()
