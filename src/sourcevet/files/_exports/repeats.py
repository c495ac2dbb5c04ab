"""Count once the answers that one export lists again, as joined or paged exports do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.cells import as_written
from sourcevet._wording import count
from sourcevet.files._exports.answers import Answers
from sourcevet.files._sheet import UNNAMED


def without_repeats(sheet: Answers) -> Answers:
    """Each answer's last listing, which may have revised the earlier ones."""
    again = _listed_again(sheet)
    if not again.any():
        return sheet
    note = (
        f"{sheet.name}: counted once {count(int(again.sum()), 'answer')} that it lists again. "
        f"The first is in {sheet.unit} {sheet.rows[again.argmax()]}."
    )
    values, facts = (each[~again].reset_index(drop=True) for each in (sheet.values, sheet.facts))
    notes = (*sheet.notes, note)
    return replace(sheet, values=values, facts=facts, rows=sheet.rows[~again], notes=notes)


def _listed_again(sheet: Answers) -> NDArray[np.bool_]:
    """Two rows are one answer if they have the same id or, without one, are equal in every cell.

    Ids restart in each installation of a tool, so the time and the task's data must be equal too.
    """
    layout = sheet.layout
    ids = list({layout.source, layout.item, layout.answer_id} & set(sheet.values.columns))
    again = _written(sheet.values[ids]).duplicated(keep=False).to_numpy(copy=True)
    if not again.any():
        return again
    named = [name for name in sheet.values if not UNNAMED.fullmatch(name)]
    rows = _written(sheet.values.loc[again, named])
    has_id = rows.get(layout.answer_id, pd.Series("", rows.index)) != ""
    revisable = {*layout.questions, *layout.bookkeeping} - set(ids)
    rows.loc[has_id, rows.columns.isin(revisable)] = ""
    time = sheet.facts[again].get("time", pd.Series(0, rows.index))
    answer = rows.groupby([time, *named], dropna=False, sort=False).ngroup()
    # Equal answers without ids in one listing of a task were each given.
    turn = answer.groupby([answer, sheet.rows[again]]).cumcount().mask(has_id, 0)
    again[np.flatnonzero(again)] = pd.DataFrame({"answer": answer, "turn": turn}).duplicated(
        keep="last"
    )
    return again


def _written(values: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: as_written(column) for name, column in values.items()})
