"""An audit from end to end: read, fit on a sample, summarise and judge every row, and describe."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from sourcevet._result import Audit, NoMajorityError
from sourcevet._table.census import Census
from sourcevet._table.sampling import draw
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block, MemoryTable, Table
from sourcevet._table.task import A_SCALE, scale_task
from sourcevet._vet import checks
from sourcevet._vet.describe import notes, shared
from sourcevet._vet.describe.findings import Findings
from sourcevet._vet.describe.lapses import timelines
from sourcevet._vet.describe.verdicts import quality_limits, source_audits, typical_quality
from sourcevet._vet.describe.weights import Outputs
from sourcevet._vet.fit import gold
from sourcevet._vet.fit.camps import find_majority
from sourcevet._vet.fit.fitted import Fitted
from sourcevet._vet.fit.rounds import Rounds
from sourcevet._vet.fit.sample import Sample
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.read import Settings, prepare
from sourcevet._vet.reference import Roles
from sourcevet._vet.summarise.rows import Evaluator, reading

# Beliefs of up to this many numbers are kept in memory from one reading to the next.
MOST_HELD = 40_000_000


def run(table: Table, census: Census, settings: Settings) -> Audit:
    names, sizes = census.sources.index, census.sources["rows"].to_numpy()
    trusted = checks.trusted_sources(census, settings.trusted, settings.items)
    task, reason, labels = checks.task_of(census, settings.task, settings.order, settings.gold)
    known = settings.gold.index if settings.items else None
    block = Block(draw(table, census, trusted, known, settings.seed))
    if settings.task == "auto" and settings.order is None:
        scaled = scale_task(task, block.rows.y, block.rows.sources, block.rows.items)
        reason = reason if scaled == task else A_SCALE
        task, _, labels = checks.task_of(census, scaled, None, settings.gold)
    schema = settings.schema or Schema.of(block.rows, task, settings.kinds, sizes.sum())
    roles = Roles.of_audit(trusted)
    coder, rows, trainer = prepare(block, schema, names, roles, task, labels, settings)
    checks.something_to_go_by(trainer.learner is not None or census.width > 0, settings.items)
    checks.enough_sources(names, trusted, trainer.shared)

    clocks = [] if coder.dates is None else [rows.time]
    sample = Sample.of(coder, trainer, rows, roles, settings.delta, clocks)
    sample = sample if coder.dates is None else sample.with_periods(coder.dates)
    rounds = Rounds(trainer, sample, settings.progress)
    anchors = trusted & sample.panel
    fitted, camps = find_majority(rounds, anchors if anchors.any() else gold.anchors(rounds), sizes)

    evaluator = Evaluator(fitted.judgement.reference, coder, partial(coder.worth, sizes=sizes))
    found, table, evaluator = judge_table(table, sizes.sum(), sample, fitted, evaluator)
    checks.trusted_agree(names, trusted, found.wrong & trusted)

    read = reading(table, evaluator)
    findings = Findings.of(found, read, sample, fitted.rows)
    more: dict[str, list[Any]] = {**shared.departures(found, fitted.rows)}
    if (rows.gold >= 0).any():
        more |= shared.gold_scores(fitted.rows, len(names))
    if found.lapses:
        more["timeline"] = timelines(found)
    copies = (checks.ordered(names[group]) for group in shared.copies(sample, found))
    result = Audit(
        source_audits(findings, names.tolist(), settings.delta, more),
        "default",
        task,
        reason,
        settings.delta,
        classes=tuple(labels.tolist()) if len(trainer.task.classes) else (),
        columns=dict(schema.kinds),
        typical_quality=round(typical_quality(found), 4),
        limits=quality_limits(found, sizes),
        trusted=checks.ordered(names[trusted]),
        camps=tuple(checks.ordered(names[camp]) for camp in camps),
        copies=tuple(sorted(copies, key=str)),
        missing_labels=census.missing_labels,
        missing_sources=census.missing_sources,
    )
    if found.reference.people:
        result = shared.with_agreement(result, read, trainer.task, rows, fitted.rows, names)
    result = result.noting(*notes.about(result, findings, rounds, names), *schema.findings)
    if camps:
        nothing = table.by_row(_no_rows, {"keep": False, "weights": 0.0})
        raise NoMajorityError(replace(notes.without_majority(result), **nothing))
    outputs = Outputs(evaluator, found)
    by_item = outputs.by_item(table, result.classes, sizes.sum()) if settings.items else {}
    by_row = table.by_row(outputs.by_row, outputs.fill(sizes.sum() == census.given_rows))
    return replace(result, **by_item, **by_row).noting(*notes.on_doubts(findings))


def judge_table(
    table: Table, size: int, sample: Sample, fitted: Fitted, evaluator: Evaluator
) -> tuple[Judgement, Table, Evaluator]:
    """The judgement of all `size` rows, and the table and evaluator with which to read them."""
    found, block = fitted.judgement, Block(sample.rows.block)
    if isinstance(table, MemoryTable):
        if len(block.rows) == size:  # the sample is the table, and has been judged
            table = replace(table, parts=[table.rows.y.index.get_indexer(block.rows.y.index)])
            return found, table, replace(evaluator, held={Evaluator.name(block): fitted.rows})
        if size * found.reference.rule.task.outputs <= MOST_HELD:
            evaluator = replace(evaluator, held={})
    if block.rows.items is not None or not sample.coder.schema.cases.trivial:
        table = table.grouped(sample.coder.group_key)
    found = Judgement.of(found.reference, reading(table, evaluator), lambda *_: found.noise.law)
    return found, table, evaluator


def _no_rows(block: Block) -> pd.DataFrame:
    return pd.DataFrame()
