"""The default filter from end to end: three readings of a table, one vote, one result."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._data.kinds import Kind
from sourcevet._data.table import Block, Progress, Table, Threads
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
from sourcevet._result import Audit


@dataclass(frozen=True)
class Settings:
    shared: bool
    trusted: Sequence[Hashable]
    task: str
    delta: float
    seed: int
    kinds: Mapping[str, Kind] | None
    threads: Threads
    progress: Progress


def run(table: Table, settings: Settings) -> Audit:
    census = table.reduce(Census.of, "Counting")
    trusted = checks.trusted_sources(census, settings.trusted)
    task, reason = checks.task_of(census, settings.task)
    drawn = Block(draw(table, census, trusted, settings.shared, settings.seed))
    reading = Reading.fit(drawn, census, task, settings.kinds, settings.seed)
    sample = reading.code(drawn)
    repeats = len(drawn.rows) - len(sample)
    if settings.shared or repeats > len(sample) / 1_000:
        table = table.grouped(reading.group_key)
    # The order of the hashes is the same however the table was cut up.
    sample = sample.take(np.argsort(sample.item + sample.identity, kind="stable"))
    panel = np.bincount(sample.source, minlength=len(trusted)) > 0
    electorate = Electorate(
        Probes(reading.task, reading.regions), panel, trusted & panel, settings.delta
    )
    rounds = Rounds(reading, electorate, sample, settings.threads, settings.progress)

    def hear(core: NDArray[np.bool_]) -> Hearing:
        settled = rounds.settle(core)
        summariser = Summariser(reading, electorate.probes, settled.reference, census.given_rows)
        summary = table.reduce(summariser, "Checking every row")
        summary.examples["row"] = table.positions(summary.examples["row"].to_numpy())
        vote = electorate.vote(summary.tally, settled.profile, settled.teachers)
        return Hearing(
            settled, Verdicts(reading, electorate, vote, summary, sample, settled.opinion.expected)
        )

    if trusted.any():
        hearing, camps = hear(electorate.trusted), []
    else:
        hearing, camps = find_majority(hear, rounds)

    names, verdicts = census.sources.index, hearing.verdicts
    tally, baseline = verdicts.summary.tally, verdicts.vote.baseline
    copies = copied_groups(pd.concat(verdicts.summary.fingerprints), settings.shared)
    result = Audit(
        verdicts.all(names.tolist(), census.sources["rows"].to_numpy()),
        "default",
        task,
        reason,
        settings.delta,
        classes=checks.ordered(census.labels.index) if task == "classification" else (),
        columns=dict(reading.encoder.kinds),
        typical_quality=round(typical_quality(baseline), 4),
        limits=quality_limits(baseline, tally.rows, verdicts.level),
        camps=tuple(checks.ordered(names[camp]) for camp in camps),
        copies=tuple(sorted((checks.ordered(names[group]) for group in copies), key=str)),
        trusted=checks.ordered(names[trusted]),
        missing_labels=census.missing_labels,
        missing_sources=census.missing_sources,
    )
    repeated = result.rows - int(tally.rows.sum())
    result = replace(
        result, notes=notes.about(result, verdicts.informative, repeated, settings.shared)
    )
    if camps:
        raise NoMajorityError(replace(notes.undecided(result), keep=table.keep(names.tolist())))
    consensus = None
    if settings.shared:
        voices = rounds.voices(verdicts.vote, tally)
        consensus = table.collect(Consensus.fit(reading, hearing.settled.reference, sample, voices))
    return replace(result, keep=table.keep(result.rejected), consensus=consensus)
