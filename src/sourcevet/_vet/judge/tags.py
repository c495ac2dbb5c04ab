"""Tags that a source leaves out where the rule gives them, or adds where it does not."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from sourcevet._columns import others
from sourcevet._tasks.task import Array
from sourcevet._vet.events import Events


class TagErrors(NamedTuple):
    """By source and mistake: the `rows` on which it could be made, and how often it is `made`.

    The members but the source make it on a `usual` share. The mistakes are to add each tag, to add
    any, to leave out each, and to leave out any. Where tags share a channel, none is named.
    """

    rows: Array
    made: Array
    usual: Array
    tags: NDArray[np.intp]

    @classmethod
    def of(cls, events: Events, table: Array, members: NDArray[np.bool_]) -> TagErrors:
        """`table` is as in `Counts.events`."""
        absent, present = table @ (events.levels < 0), table @ (events.levels > 0)
        named = np.arange(table.shape[2] * (table.shape[2] == len(events.channel)))
        rows, made = (
            np.hstack([np.column_stack([each[:, named], each.sum(axis=1)]) for each in sides])
            for sides in ((absent.sum(axis=0), present.sum(axis=0)), (absent[1], present[0]))
        )
        usual = others(made, members) / np.maximum(others(rows, members), 1)
        return cls(rows, made, usual, np.tile(np.append(named, -1), 2))

    def leaves_out(self, mistake: int) -> bool:
        return 2 * mistake >= len(self.tags)

    def evidence(self, room: float) -> Array:
        """The log likelihood ratio against the usual share, raised by the `room`."""
        most = np.minimum(self.rows * (self.usual + room), self.made)
        return rel_entr(self.made, most) + rel_entr(self.rows - self.made, self.rows - most)

    def main(self, source: int) -> int | None:
        """The narrowest mistake that makes up most of the source's excess, if there is one."""
        excess = (self.made - self.rows * self.usual)[source].clip(0)
        most = excess > 2 / 3 * excess[self.tags < 0].sum()
        return int(np.argmax(most * (1 + (self.tags >= 0)))) if most.any() else None
