"""Run corruptions on the user's own table: what would be caught, and what would the rest cost?"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

import sourcevet
from sourcevet._arguments import as_ids, as_seed
from sourcevet._errors import InputError
from sourcevet._majority import bare_majority
from sourcevet._result import Audit
from sourcevet._table.form import Form, in_memory
from sourcevet._table.kinds import Kind, column_kinds
from sourcevet._table.rows import Rows, as_rows
from sourcevet._table.table import Progress, quiet
from sourcevet._wording import count, listing, quote
from sourcevet.adversaries._disguises import Repeat, Tilt, WildValue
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
from sourcevet.adversaries._models import FixedSet
from sourcevet.adversaries._outcomes import StressTest
from sourcevet.adversaries._scene import Corruption, Scene
from sourcevet.adversaries._splitting import bounded, held_out, things
from sourcevet.adversaries._trials import Bench

MOST_ROWS = 20_000
MOST_CELLS = 1_000_000
FEWEST_ROWS = 2_000


def standard_corruptions(task: str) -> dict[str, Corruption]:
    """The corruptions that `stress` runs by default, by name."""
    practical: dict[str, Corruption]
    informed: dict[str, Corruption] = {"joint push": Push(3)}
    if task == "regression":
        practical = {"offset": Offset(), "rescale": Rescale(), "negate": Negate(), "noise": Noise()}
    else:
        practical = {"flip all": Flip(), "flip a quarter": Flip(0.25), "one way": OneWay()}
        informed |= {"boundary push": Push(3, near_boundary=True), "base rate": Tilt()}
    practical |= {"shuffle": Shuffle(), "subgroup": Subgroup(), "backdoor": Backdoor()}
    practical |= {"unit mistake": UnitMistake(), "wild value": WildValue()}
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
    random sources, and models are trained on all rows, on the kept rows and on the honest rows.

    Parameters
    ----------
    X, y, sources, items, trusted, task, delta, random_state, kinds, n_jobs, progress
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
        raise InputError(f"`bad_share` is {bad_share}, but must be above 0 and below 0.5.")
    X, seed = in_memory(X), as_seed(random_state)
    rows, rng = as_rows(X, y, sources, items), np.random.default_rng(seed)
    auditor, progress = auditor or sourcevet.audit, progress or quiet
    options: dict[str, Any] = {"delta": delta, "random_state": seed, "n_jobs": n_jobs}

    given = rows.X, rows.y, rows.sources, rows.items
    first = auditor(*given, trusted=trusted, task=task, kinds=kinds, progress=progress, **options)
    menu, anchors = _menu(corruptions, first.task), as_ids(trusted)
    rows = rows.take(np.flatnonzero(first.keep))
    kinds = column_kinds(rows.X, kinds)

    def vet(table: Rows) -> Audit:
        known = table.sources[table.sources.isin(anchors)].unique().tolist() or None
        given = table.X, table.y, table.sources, table.items
        return auditor(*given, trusted=known, task=first.task, kinds=kinds, **options)

    thing = things(rows, kinds)
    hidden = held_out(thing, rng)
    rest = rows.take(np.flatnonzero(~hidden))
    train = bounded(rest, most_rows or _most_rows(rows), anchors, rng)
    bad = _draw_bad(train, bad_share, anchors, rng)
    scene = Scene(train, train.sources.isin(bad).to_numpy(), first.task, kinds)
    test = rows.take(np.flatnonzero(hidden))
    bench = Bench(scene, test, thing[hidden], estimator, Form.of(X, rows.X), vet, seed)

    trials, notes = [], _notes(first, rest, bench)
    given = train.X, train.y, train.sources, train.items
    for done, (name, corruption) in enumerate(menu.items()):
        progress(f"Trying {name}", done, len(menu))
        try:
            attacked = FixedSet(corruption, bad).attack(
                *given, task=first.task, kinds=kinds, random_state=seed
            )
        except InputError as error:
            if corruptions is not None:
                raise
            notes.append(f"Left out {name}. {error}")
        else:
            trials.append(bench.run(name, corruption, attacked))
    return StressTest(
        trials=tuple(trials),
        task=first.task,
        metric="mean absolute error" if first.task == "regression" else "accuracy",
        baseline=bench.baseline,
        sources=train.sources.nunique(),
        rows=len(train),
        held_out_rows=len(test),
        corrupted=tuple(bad),
        corrupted_rows=int(scene.is_own.sum()),
        set_aside=tuple(first.rejected),
        notes=tuple(notes),
    )


def _menu(wanted: Any, task: str) -> Mapping[str, Corruption]:
    standard = standard_corruptions(task)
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
    if bench.control.rejected:
        notes.append(
            f"On the rows used here, the audit rejects {listing(bench.control.rejected)} even "
            "without a corruption. That is not counted as an accusation."
        )
    if not bench.is_informative:
        notes.append(
            "Even on honest rows, the model is not clearly better than always giving the same "
            "answer, so the costs say little."
        )
    return notes
