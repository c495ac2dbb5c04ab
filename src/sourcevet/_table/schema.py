"""The one reading of a table: what each column is, and which rows are one case.

It is decided before any row is held out, and the audit, the model, the exact filter and the
certificate all take it from here.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._result.finding import Finding
from sourcevet._table.cases import Cases
from sourcevet._table.census import source_numbers
from sourcevet._table.hashing import Hashes, column_hashes, mix, occurrences, row_hashes
from sourcevet._table.kinds import Kind, column_kinds
from sourcevet._table.recurring import recurring_id
from sourcevet._table.roles import DOUBTS, LEAKS, Role, roles_of, site_columns
from sourcevet._table.rows import Features, Rows
from sourcevet._table.schema_sample import SchemaSample
from sourcevet._table.table import Block


class GuessedKinds(dict[str, Kind]):
    """Kinds as a file's reader found them. Only those that the user `named` are final."""

    def __init__(self, kinds: Mapping[str, Kind], named: Iterable[str] = ()) -> None:
        super().__init__(kinds)
        self.named = frozenset(named)


@dataclass(frozen=True)
class Schema:
    """`kinds` has every column, and `roles` says why one is "ignored", or is used but in doubt.

    `site_columns` are in use, and constant within each source.
    """

    kinds: Mapping[str, Kind] = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    cases: Cases = field(default_factory=Cases)
    site_columns: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        rows: Rows,
        task: str | None,
        given: Mapping[str, Kind] | None = None,
        table_rows: int | None = None,
    ) -> Schema:
        """Read `rows`, whose labels' index holds their places in the table.

        Without a `task` there are no labels. The kinds that are `given` are final. Where the rows
        are a sample from `draw`, `table_rows` is the number of usable rows in the whole table.
        """
        block = Block(rows)
        rows, source = block.rows, source_numbers(block)
        sample = SchemaSample.of(block, source, task)
        kinds = column_kinds(sample.X, given, sample.source)
        named = given.named if isinstance(given, GuessedKinds) else set(map(str, given or ()))
        schema = cls._with_roles(kinds, roles_of(sample, kinds, named))
        identity = schema.identity(rows.X) if schema.ignored else block.hashes

        final = {name for name in named if kinds.get(name) != "ignored"}
        if id := recurring_id(rows, task, kinds, final, identity, source):
            # The rows of a case would make any column that they share look like a batch.
            sampled = Rows(sample.X, sample.y, pd.Series(sample.source))
            ids = id.keys(sampled, mix(sample.rank))
            roles = roles_of(sample.only(occurrences(ids, sample.rank) == 0), kinds, named)
            roles |= {n: role for n, role in schema.roles.items() if role == "column_counts_rows"}
            roles |= dict.fromkeys(id.names, "column_names_case")
            schema = cls._with_roles(kinds, roles)
            identity = schema.identity(rows.X)
        used = {name: kinds[name] for name in _telling(schema.kinds)}
        share = min(1, len(rows) / table_rows) if table_rows else 1
        cases = Cases.of(rows, used, identity, source, share, id)
        return replace(schema, cases=cases, site_columns=site_columns(sample, schema.kinds))

    @classmethod
    def _with_roles(cls, kinds: Mapping[str, Kind], roles: Mapping[str, Role]) -> Schema:
        left_out = {name for name, role in roles.items() if role not in DOUBTS}
        return cls({n: "ignored" if n in left_out else kind for n, kind in kinds.items()}, roles)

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
        return replace(self, kinds=kinds, roles=roles)

    def identity(self, X: Features) -> Hashes:
        """Equal for rows that are identical but for the ignored columns."""
        return row_hashes(X[_telling(self.kinds)] if self.ignored else X)

    def case_numbers(self, rows: Rows) -> NDArray[np.intp]:
        """The case of each row of a whole table, numbered from 0."""
        keys = self.cases.keys(rows, self.identity(rows.X), column_hashes(rows.sources))
        return pd.factorize(keys.case)[0]


def _telling(kinds: Mapping[str, Kind]) -> list[str]:
    """The columns that tell rows apart. Where all are ignored, ids are all that there is."""
    return [name for name, kind in kinds.items() if kind != "ignored"] or list(kinds)
