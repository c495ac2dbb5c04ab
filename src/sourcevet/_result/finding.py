"""One thing that was found, about a source or about the table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from sourcevet._result import wording

# The most urgent first.
Action = Literal["drop", "send_back", "correct", "relabel", "review", "none"]
ACTIONS: tuple[Action, ...] = get_args(Action)


class Region(NamedTuple):
    """The rows whose `column` stands in a `relation` to `value`, which is a cell of the data."""

    column: str
    relation: Literal["<", ">=", "is", "holds", "missing", "rare"]
    value: Any = None


class Period(NamedTuple):
    """From `start` to `end`, each within its (earliest, latest) range. Dates are ISO 8601 text.

    `from_first` and `to_last` say that it reaches the first or the last of the source's rows.
    """

    start: Any
    end: Any
    start_range: tuple[Any, Any]
    end_range: tuple[Any, Any]
    from_first: bool = False
    to_last: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    """A `kind` of thing that was seen in `rows` rows, with the `numbers` that show it.

    `columns`, `classes`, `sources`, `region` and `period` say where. A finding about one source
    names no `sources`. `value` is what a faulty cell holds. `effect` is the points of accuracy, or
    of explained variance, that a linear model loses with those rows left in. `remark` is for what
    has only a sentence.
    """

    kind: str
    rows: int = 0
    numbers: Mapping[str, float] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()
    sources: tuple[Hashable, ...] = ()
    region: Region | None = None
    period: Period | None = None
    effect: float | None = None
    remark: str = ""
    value: Any = None

    @classmethod
    def saying(cls, sentence: str) -> Finding:
        return cls("remark", remark=sentence)

    @property
    def text(self) -> str:
        """What was seen, in words."""
        return wording.of(self.kind).sentence(self)

    @property
    def action(self) -> Action:
        return wording.of(self.kind).action

    @property
    def advice(self) -> str:
        """What to do, in words. Empty where there is nothing to do."""
        return wording.of(self.kind).advice
