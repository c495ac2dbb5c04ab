"""Run corruptions on the user's own table: what would be caught, and what would the rest cost?"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from sourcevet._arguments import as_ids, as_seed
from sourcevet._audit import audit
from sourcevet._errors import InputError, option
from sourcevet._majority import bare_majority
from sourcevet._result import Audit
from sourcevet._table.form import Blanks, Form, in_memory
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import Features, Rows, as_rows
from sourcevet._table.schema import Schema
from sourcevet._table.table import Progress, quiet
from sourcevet._wording import count, listing, quote
from sourcevet.adversaries._disguises import Lapse, Repeat, Tilt, WildValue
from sourcevet.adversaries._features import Backdoor, UnitMistake
from sourcevet.adversaries._informed import Frame, Puppets, Push, Widen
from sourcevet.adversaries._labels import (
    Flip,
    Negate,
    Noise,
    Offset,
    OneWay,
    Rescale,
    Shuffle,
    Subgroup,
)
from sourcevet.adversaries._models import FixedSet, plain_task
from sourcevet.adversaries._outcomes import StressTest, Trial
from sourcevet.adversaries._scene import Corruption, Scene
from sourcevet.adversaries._splitting import bounded, held_out, things
from sourcevet.adversaries._trials import Bench, blamed

MOST_ROWS = 20_000
MOST_CELLS = 1_000_000
FEWEST_ROWS = 2_000
FEWEST_TRIALS_A_PROCESS = 4  # starting one costs about as much as two trials


def standard_corruptions(task: str, *, timed: bool = False) -> dict[str, Corruption]:
    """The corruptions that `stress` runs by default, by name. If `timed`, lapses are among them."""
    practical: dict[str, Corruption]
    informed: dict[str, Corruption] = {"joint push": Push(3)}
    if task == "regression":
        practical = {"offset": Offset(), "rescale": Rescale(), "negate": Negate(), "noise": Noise()}
    else:
        practical = {"flip all": Flip(), "flip a quarter": Flip(0.25), "one way": OneWay()}
        informed |= {"boundary push": Push(3, near_boundary=True), "base rate": Tilt()}
    practical |= {"shuffle": Shuffle(), "subgroup": Subgroup(), "backdoor": Backdoor()}
    practical |= {"unit mistake": UnitMistake(), "wild value": WildValue()}
    if timed:
        practical |= {"late lapse": Lapse(), "short lapse": Lapse(0.1, 0.4, Shuffle())}
    informed |= {"decoys": Widen(), "framing": Frame(), "puppets": Puppets()}
    return practical | informed | {"repeats": Repeat(times=30)}


def stress(
    X: Any,
    y: Any,
    sources: Any,
    items: Any = None,
    trusted: Collection[Hashable] | None = None,
    task: str = "auto",
    delta: float = 0.05,
    random_state: Any = 0,
    *,
    gold: Any = None,
    times: Any = None,
    bad_share: float = 0.3,
    corruptions: Mapping[str, Corruption] | Sequence[str] | None = None,
    estimator: Any = None,
    auditor: Callable[..., Audit] | None = None,
    most_rows: int | None = None,
    kinds: Mapping[str, Kind] | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> StressTest:
    """Corrupt some of your own sources in many ways, and see what an audit makes of each.

    Sources that the audit rejects as the table stands are set aside, and the others are taken to
    be honest. A fifth of their rows is held out. Each corruption is then applied to the same
    random sources, and models are trained on all rows, at the audit's weights and on
    the honest rows.

    Parameters
    ----------
    X, y, sources, items, trusted, task, delta, random_state, gold, times, kinds, n_jobs, progress
        As for `audit`. Trusted sources are never corrupted.
    bad_share
        The share of the sources to corrupt: at least one source, and short of half.
    corruptions
        Your own by name, or the names of some `standard_corruptions`. The default is all of those
        that the table has columns for.
    estimator
        The scikit-learn model whose loss is measured, in place of the default model. It gets X as
        a NumPy or sparse array, or a pandas frame or series, whichever is nearest to what you pass.
    auditor
        The filter to test, in place of `audit` and called like it.
    most_rows
        A larger table is sampled down to this after its first audit. The default is 20,000, or as
        few as 2,000 for a wide table.

    Raises
    ------
    NoMajorityError
        If no majority agrees even before any corruption.
    """
    if not 0 < bad_share < 0.5:
        raise InputError(
            f"{option('bad_share')} is {bad_share}, but must be above 0 and below 0.5."
        )
    X, seed = in_memory(X), as_seed(random_state)
    rows, rng = as_rows(X, y, sources, items, times), np.random.default_rng(seed)
    if not rows.X.shape[1]:
        raise InputError("A stress test trains models, so it needs features, and there are none.")
    plain_task(task)
    auditor, progress = auditor or audit, progress or quiet
    settled = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)

    def run_auditor(table: Rows, **options: Any) -> Audit:
        known = {"gold": gold, "times": table.times}
        options |= {name: given for name, given in known.items() if given is not None}
        given = table.X, table.y.astype("category") if settled else table.y, table.sources
        return auditor(*given, table.items, delta=delta, random_state=seed, **options)

    first = run_auditor(
        rows, trusted=trusted, task=task, kinds=kinds, n_jobs=n_jobs, progress=progress
    )
    labelled, task, anchors = first.task, plain_task(first.task), as_ids(trusted)
    menu = _menu(corruptions, standard_corruptions(task, timed=times is not None), task)
    rows = rows.take(np.flatnonzero(first.keep))
    schema = Schema.of(rows, task, kinds)
    workers = min(effective_n_jobs(n_jobs or -1), max(1, len(menu) // FEWEST_TRIALS_A_PROCESS))
    form, blanks = Form.of(X, rows.X), Blanks.of(rows.X, schema)

    def vet(table: Rows) -> Audit:
        known = table.sources[table.sources.isin(anchors)].unique().tolist() or None
        cores = n_jobs if workers == 1 else 1
        return run_auditor(table, trusted=known, task=labelled, kinds=schema.kinds, n_jobs=cores)

    def shown(features: Features) -> Any:
        return features if estimator is None else blanks(form.restore(features))

    thing = things(rows, schema)
    hidden = held_out(thing, rng)
    rest = rows.take(np.flatnonzero(~hidden))
    train = bounded(rest, most_rows or _most_rows(rows), anchors, rng)
    bad = _draw_bad(train, bad_share, anchors, rng)
    scene = Scene(train, train.sources.isin(bad).to_numpy(), task, schema.kinds)
    test = rows.take(np.flatnonzero(hidden))
    bench = Bench(scene, test, thing[hidden], estimator, shown, vet, seed)

    notes, attacks = _notes(first, rest, bench), []
    given = train.X, train.y, train.sources, train.items
    for name, corruption in menu.items():
        try:
            attacked = FixedSet(corruption, bad).attack(
                *given, times=train.times, task=task, kinds=schema.kinds, random_state=seed
            )
        except InputError as error:
            if corruptions is not None:
                raise
            notes.append(f"Left out {name}. {error}")
        else:
            attacks.append((name, corruption, attacked))
    trials: list[Trial] = []
    progress("Trying corruptions", 0, len(attacks))
    # Processes, since small fits spend most of their time in Python.
    side_by_side = Parallel(workers, return_as="generator", max_nbytes=None)
    for trial in side_by_side(delayed(bench.run)(*attack) for attack in attacks):
        trials.append(trial)
        progress("Trying corruptions", len(trials), len(attacks))
    return StressTest(
        trials=tuple(trials),
        task=task,
        metric="mean absolute error" if task == "regression" else "accuracy",
        baseline=bench.baseline,
        sources=train.sources.nunique(),
        rows=len(train),
        held_out_rows=len(test),
        corrupted=tuple(bad),
        corrupted_rows=int(scene.is_own.sum()),
        set_aside=tuple(first.rejected),
        notes=tuple(notes),
    )


def _menu(wanted: Any, standard: dict[str, Corruption], task: str) -> Mapping[str, Corruption]:
    if wanted is None or (isinstance(wanted, Mapping) and wanted):
        return wanted or standard
    names = as_ids(wanted)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("`corruptions` must name at least one, as in {'flip': Flip(0.1)}.")
    if unknown := [name for name in names if name not in standard]:
        raise InputError(
            f"There is no corruption {quote(unknown[0])} for {task}. "
            f"Use {listing(map(quote, standard), len(standard))}."
        )
    return {name: standard[name] for name in names}


def _most_rows(rows: Rows) -> int:
    width = rows.X.size / len(rows)  # the size of a sparse array counts what it stores
    return int(np.clip(MOST_CELLS / max(width, 1), FEWEST_ROWS, MOST_ROWS))


def _draw_bad(
    rows: Rows, share: float, trusted: list[Hashable], rng: np.random.Generator
) -> list[Hashable]:
    ids = rows.sources.unique().tolist()
    anchors = set(trusted).intersection(ids)
    open_to_attack = [source for source in ids if source not in anchors]
    minority = len(ids) - bare_majority(len(ids))
    if not open_to_attack or not (minority or anchors):
        raise InputError(
            f"With rejected sources set aside, a stress test has {count(len(ids), 'source')}, "
            f"{len(anchors):,} of them trusted. It needs three, or a trusted one and another."
        )
    wanted = max(1, min(round(share * len(ids)), minority))
    return [open_to_attack[i] for i in np.sort(rng.permutation(len(open_to_attack))[:wanted])]


def _notes(first: Audit, rest: Rows, bench: Bench) -> list[str]:
    notes, train = [], bench.scene.rows
    if first.rejected:
        notes.append(f"Set aside, as the audit rejects them already: {listing(first.rejected)}.")
    if first.lapsed:
        notes.append(f"Left out the periods in which {listing(first.lapsed)} lapsed already.")
    if unusable := len(first.keep) - first.rows:
        notes.append(f"Left out {count(unusable, 'row')} without a label or a source.")
    if len(train) < len(rest):
        whole = rest.sources.isin(train.sources.unique()).sum()
        notes.append(
            f"To bound the time, this ran on {train.sources.nunique():,} of "
            f"{count(rest.sources.nunique(), 'source')}, with {len(train) / whole:.0%} of their "
            "rows. An audit of the whole table has more evidence."
        )
    if bench.control.camps:
        notes.append("On the rows used here, no majority agrees even without a corruption.")
    if accused := blamed(bench.control):
        notes.append(
            f"On the rows used here, the audit blames {listing(sorted(accused, key=str))} even "
            "without a corruption. That is not counted as an accusation."
        )
    if not bench.is_informative:
        notes.append(
            "Even on honest rows, the model is not clearly better than always giving the same "
            "answer, so the costs say little."
        )
    return notes
