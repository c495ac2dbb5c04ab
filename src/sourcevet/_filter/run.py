"""The default filter from end to end: three readings of a table, one vote, one result."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import NoMajorityError
from sourcevet._filter import checks, notes
from sourcevet._filter.camps import Hearing, find_majority
from sourcevet._filter.census import Census
from sourcevet._filter.consensus import Consensus
from sourcevet._filter.copies import copied_groups
from sourcevet._filter.power import quality_limits
from sourcevet._filter.probes import Probes
from sourcevet._filter.quality import typical_quality
from sourcevet._filter.reading import Reading
from sourcevet._filter.rounds import Rounds
from sourcevet._filter.sampling import draw
from sourcevet._filter.tally import Summariser
from sourcevet._filter.verdicts import Verdicts
from sourcevet._filter.vote import Electorate
from sourcevet._result import Audit, Finding
from sourcevet._table.kinds import Kind
from sourcevet._table.table import Block, Progress, Table, Threads
from sourcevet._table.task import TaskName


@dataclass(frozen=True)
class Settings:
    shared: bool
    trusted: Sequence[Hashable]
    task: str
    categorical: bool
    delta: float
    seed: int
    kinds: Mapping[str, Kind] | None
    threads: Threads
    progress: Progress


def run(table: Table, settings: Settings) -> Audit:
    census = table.reduce(Census.of, "Counting")
    trusted = checks.trusted_sources(census, settings.trusted)
    task, reason = checks.task_of(census, settings.task, settings.categorical)
    table, rounds = _prepare(table, census, task, trusted, settings)
    hear = partial(_hear, table, census, rounds)
    hearing, camps = find_majority(hear, rounds)

    names, verdicts = census.sources.index, hearing.verdicts
    checks.trusted_agree(names, trusted, verdicts.vote.doubted)
    tally, baseline = verdicts.summary.tally, verdicts.vote.baseline
    copies = copied_groups(pd.concat(verdicts.summary.fingerprints), settings.shared)
    result = Audit(
        verdicts.all(names.tolist(), census.sources["rows"].to_numpy()),
        "default",
        task,
        reason,
        settings.delta,
        classes=checks.ordered(census.labels.index) if task == "classification" else (),
        columns=dict(rounds.reading.encoder.kinds),
        typical_quality=round(typical_quality(baseline), 4),
        limits=quality_limits(baseline, tally.rows, verdicts.level),
        trusted=checks.ordered(names[trusted]),
        camps=tuple(checks.ordered(names[camp]) for camp in camps),
        copies=tuple(sorted((checks.ordered(names[group]) for group in copies), key=str)),
        missing_labels=census.missing_labels,
        missing_sources=census.missing_sources,
    )
    said = tuple(map(Finding.saying, notes.about(result, verdicts)))
    if camps:
        nothing = table.keep(names.tolist())
        raise NoMajorityError(replace(notes.without_majority(result), findings=said, keep=nothing))
    consensus = _consensus(table, rounds, hearing) if settings.shared else None
    return replace(result, findings=said, keep=table.keep(result.rejected), consensus=consensus)


def _prepare(
    table: Table, census: Census, task: TaskName, trusted: NDArray[np.bool_], settings: Settings
) -> tuple[Table, Rounds]:
    """Sample the table and decide how to read it. Regroup it if some rows belong together."""
    drawn = Block(draw(table, census, trusted, settings.shared, settings.seed))
    reading = Reading.fit(drawn, census, task, settings.kinds, settings.seed)
    sample = reading.code(drawn)
    if settings.shared or len(drawn.rows) - len(sample) > len(sample) / 1_000:
        table = table.grouped(reading.group_key)
    # The order of the hashes is the same however the table was cut up.
    sample = sample.take(np.argsort(sample.item + sample.identity, kind="stable"))
    panel = np.bincount(sample.source, minlength=len(trusted)) > 0
    probes = Probes(reading.task, reading.regions)
    electorate = Electorate(probes, panel, trusted & panel, settings.delta)
    return table, Rounds(reading, electorate, sample, settings.threads, settings.progress)


def _hear(table: Table, census: Census, rounds: Rounds, core: NDArray[np.bool_]) -> Hearing:
    """Learn the rule from the sample, starting with `core`, and judge every row by it."""
    reading, electorate, settled = rounds.reading, rounds.electorate, rounds.settle(core)
    summariser = Summariser(reading, electorate.probes, settled.reference, census.given_rows)
    summary = table.reduce(summariser, "Checking every row")
    vote = electorate.vote(summary.tally, settled.profile, settled.teachers)
    expected = settled.opinion.expected
    return Hearing(settled, Verdicts(reading, electorate, vote, summary, rounds.sample, expected))


def _consensus(table: Table, rounds: Rounds, hearing: Hearing) -> Any:
    verdicts, reference = hearing.verdicts, hearing.settled.reference
    voices = rounds.voices(verdicts.vote, verdicts.summary.tally) * ~verdicts.rejected
    return table.collect(Consensus.fit(rounds.reading, reference, rounds.sample, voices))
