"""The one reading of a table: what each column is, and what identical rows mean.

It is decided before any row is held out, and the audit, the model, the exact filter and the
certificate all take it from here.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._result.finding import Finding
from sourcevet._table.glimpse import Glimpse
from sourcevet._table.hashing import Hashes, row_hashes
from sourcevet._table.kinds import Kind, column_kinds
from sourcevet._table.repeats import Repeats
from sourcevet._table.roles import DOUBTS, LEAKS, Role, roles_of
from sourcevet._table.rows import Features, Rows


class GuessedKinds(dict[str, Kind]):
    """Kinds as a file's reader found them. Only those that the user `named` are final."""

    def __init__(self, kinds: Mapping[str, Kind], named: Iterable[str] = ()) -> None:
        super().__init__(kinds)
        self.named = frozenset(named)


@dataclass(frozen=True)
class Schema:
    """`kinds` has every column, and `roles` says why one is "ignored", or is used but in doubt."""

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    repeats: Repeats = field(default_factory=Repeats)

    @classmethod
    def of(cls, rows: Rows, task: str, given: Mapping[str, Kind] | None = None) -> Schema:
        """Read a bounded sample of `rows`, whose labels' index holds their places in the table.

        The kinds that are `given` are final.
        """
        seen = Glimpse.of(rows, task)
        kinds = column_kinds(seen.X, given)
        named = given.named if isinstance(given, GuessedKinds) else set(map(str, given or ()))
        roles = roles_of(seen, kinds, named)
        kinds |= {name: "ignored" for name, role in roles.items() if role not in DOUBTS}
        telling = _telling(seen.X, kinds)
        return cls(kinds, roles, Repeats.of(telling, kinds, seen.source, len(rows)))

    @property
    def ignored(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "ignored"]

    @property
    def leaks(self) -> list[str]:
        """The ignored columns that would mislead any model, and not only be of no use to ours."""
        return [name for name, role in self.roles.items() if role in LEAKS]

    @property
    def doubts(self) -> tuple[Finding, ...]:
        """About columns that stay in use, though they may give the label away."""
        return tuple(found for found in self.findings if found.kind in DOUBTS)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            Finding(role, columns=tuple(n for n, its in self.roles.items() if its == role))
            for role in dict.fromkeys(self.roles.values())
        )

    def as_last_resort(self, X: Features) -> Schema:
        """For a model with nothing else to read: the misleading columns, in use and in doubt."""
        if not self.leaks:
            return self
        kinds = {**self.kinds, **column_kinds(X[self.leaks])}
        roles: dict[str, Role] = {**self.roles}
        for name in self.leaks:
            roles[name] = "column_last_resort"
        return Schema(kinds, roles, self.repeats)

    def identity(self, X: Features) -> Hashes:
        """Equal for rows that are identical but for the ignored columns."""
        return row_hashes(_telling(X, self.kinds))

    def cases(self, X: Features) -> NDArray[np.intp]:
        """A code for each row, shared by copies of one thing and not by rows that coincide."""
        identity = self.identity(X)
        codes = pd.factorize(identity)[0]
        own = len(codes) + np.arange(len(codes))
        return pd.factorize(np.where(self.repeats.separate(identity), own, codes))[0]


def _telling(X: Features, kinds: Mapping[str, Kind]) -> Features:
    """The columns that tell rows apart. Where all are ignored, ids are all that there is."""
    ignored = [name for name, kind in kinds.items() if kind == "ignored"]
    return X.drop(columns=ignored) if 0 < len(ignored) < len(kinds) else X
