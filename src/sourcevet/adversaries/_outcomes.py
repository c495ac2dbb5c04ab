"""The result of a stress test."""

from __future__ import annotations

import json
import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pandas as pd

from sourcevet._wording import count, listing

FORMAT = 1

Outcome = Literal["caught", "partly caught", "flagged", "slips through", "no majority"]


@dataclass(frozen=True)
class Trial:
    """What became of one corruption.

    Of the `bad` sources, `caught` were rejected or lapsed, and `flagged` were kept as "different"
    in a way that they are not without the corruption. `accused` counts honest sources that were
    rejected or lapsed, and are not without it.

    `unvetted_cost` and `cost` are what a model loses on held-out rows when it is trained on all
    rows, and at the audit's weights, against training on just the honest sources. `margin` is the
    half width of a 95% interval for `cost`, from the sampling of held-out rows alone.

    For a backdoor, `unvetted_hijacked` and `hijacked` are the shares of held-out rows that the
    trigger turns to the attacker's label. Without a majority, what needs kept rows is None.
    """

    name: str
    description: str
    outcome: Outcome
    bad: int
    unvetted_cost: float
    caught: int | None = None
    flagged: int | None = None
    accused: int | None = None
    cost: float | None = None
    margin: float | None = None
    unvetted_hijacked: float | None = None
    hijacked: float | None = None


@dataclass(frozen=True, repr=False)
class StressTest:
    """One `Trial` for each corruption, and the table that they ran on.

    `baseline` is the `metric` of a model trained on the honest sources: accuracy in percent, or
    mean absolute error for a numeric target. Costs are in the same unit, and positive is worse.
    `set_aside` are the sources that the audit rejects as the table stands, and `corrupted` those of
    the remaining `sources` that played the bad ones, with `corrupted_rows` of the `rows`.
    """

    trials: tuple[Trial, ...]
    task: str
    metric: str
    baseline: float
    sources: int
    rows: int
    held_out_rows: int
    corrupted: tuple[Hashable, ...]
    corrupted_rows: int
    set_aside: tuple[Hashable, ...]
    notes: tuple[str, ...]

    def amount(self, cost: float) -> str:
        """A cost as it is shown, without its unit: an error to the baseline's third digit."""
        if self.task == "classification":
            return f"{cost:z.1f}"
        places = 2 - math.floor(math.log10(self.baseline or 1))
        return f"{cost:z,.{min(max(places, 0), 12)}f}"

    @property
    def unit(self) -> str:
        return "points of accuracy" if self.task == "classification" else "units of the label"

    @property
    def conclusion(self) -> str:
        """The result in a few sentences."""
        caught = sum(trial.outcome == "caught" for trial in self.trials)
        said = [f"Caught {caught} of {count(len(self.trials), 'corruption')} in full."]
        costs = {t: t.cost for t in self.trials if t.cost is not None and t.cost > (t.margin or 0)}
        if costs:
            worst = max(costs, key=costs.__getitem__)
            cost = f"{self.amount(costs[worst])} {self.unit}"
            said.append(f"The costliest after vetting is {worst.name}, at {cost}.")
        elif any(trial.cost is not None for trial in self.trials):
            said.append("No cost after vetting is beyond its margin of error.")
        said += [
            f"After vetting, the trigger of {t.name} still turns {t.hijacked:.0%} of the rows."
            for t in self.trials
            if t.hijacked is not None and t.hijacked >= 0.05
        ]
        if accusing := [trial.name for trial in self.trials if trial.accused]:
            said.append(f"Honest sources are rejected under {listing(accusing)}.")
        if split := [trial.name for trial in self.trials if trial.outcome == "no majority"]:
            said.append(f"No majority agrees under {listing(split)}, so nothing would be trained.")
        return " ".join(said)

    def to_frame(self) -> pd.DataFrame:
        """One row a corruption, indexed by its name."""
        return pd.DataFrame([asdict(trial) for trial in self.trials]).set_index("name")

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "conclusion": self.conclusion, **asdict(self)}

    def to_json(self) -> str:
        """Ids that JSON has no type for, such as dates, become their text."""
        return json.dumps(self.to_dict(), allow_nan=False, default=str)

    def __repr__(self) -> str:
        shown = self.to_frame()[["outcome", "bad", "caught", "accused", "unvetted_cost", "cost"]]
        table = shown.to_string(float_format=self.amount, index_names=False)
        return "\n".join([f"StressTest: {self.conclusion}", table, *self.notes])
