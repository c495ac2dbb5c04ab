"""Amazon Mechanical Turk: a batch's results, with a row for each assignment."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import pandas as pd

from sourcevet._table.cells import as_written
from sourcevet.files._exports.answers import (
    Answers,
    Layout,
    answers,
    cells,
    decoded,
    kind_of,
    seconds,
    table,
)
from sourcevet.files._sheet import Sheet

NAME = "Mechanical Turk"
_PACKED = "Answer.taskAnswers"  # a form of crowd elements, as JSON
_ABOUT_THE_IMAGE = ".inputImageProperties."


def wrote(values: pd.DataFrame) -> bool:
    has_answers = any(name.startswith("Answer.") for name in values.columns)
    return has_answers and {"HITId", "WorkerId", "AssignmentId"} <= set(values.columns)


def read(sheet: Sheet) -> Answers:
    values = sheet.values.copy()
    if _PACKED in values:
        forms = [_flat((decoded(cell) or [{}])[0], "Answer") for cell in cells(values, _PACKED)]
        values = values.assign(**table(sheet.name, forms))
    asked = [name for name in values if name.startswith("Answer.") and name != _PACKED]
    questions = {}
    for name, given in _questions(values, asked).items():
        values[name], questions[name] = pd.Series(given, dtype=object), kind_of(given)
    blank = np.all([values[name].isna() for name in questions], axis=0)
    own = [name for name in values if not name.startswith("Input.")]
    return answers(
        sheet,
        values,
        Layout(NAME, "WorkerId", "HITId", questions, own, answer_id="AssignmentId"),
        skipped=blank,
        time=_times(pd.Series(cells(values, "SubmitTime"), dtype="str")),
        seconds=seconds(cells(values, "WorkTimeInSeconds")),
    )


def _flat(field: object, name: str) -> dict[str, object]:
    if not isinstance(field, dict):
        return {name: field}
    return {k: v for key, part in field.items() for k, v in _flat(part, f"{name}.{key}").items()}


def _questions(values: pd.DataFrame, asked: list[str]) -> dict[str, list]:
    """Buttons of one name have a column each, of true and false. Plain checkboxes give a|b."""
    text = {name: as_written(values[name]) for name in asked if _ABOUT_THE_IMAGE not in name}
    buttons = defaultdict(list)
    for name, column in text.items():
        if name.count(".") > 1 and column.str.lower().isin(["true", "false", ""]).all():
            buttons[".".join(name.split(".")[:2])].append(name)
    questions: dict[str, list] = {}
    for group, names in buttons.items():
        if len(names) > 1:
            choices = np.array([name.removeprefix(f"{group}.") for name in names])
            ticks = np.column_stack([text.pop(name).str.lower() == "true" for name in names])
            questions[group] = [choices[row].tolist() or None for row in ticks]
    for name, column in text.items():
        given = [None if cell in ("", "{}") else decoded(cell) for cell in column.tolist()]
        questions[name] = [c.split("|") if isinstance(c, str) and "|" in c else c for c in given]
    return questions


def _times(text: pd.Series) -> pd.Series:
    """'Tue Feb 19 12:11:58 PST 2019', by the clock of its zone."""
    bare = text.str.replace(r"^\w+ (.*) \S+ (\d{4})$", r"\1 \2", regex=True)
    return pd.to_datetime(bare, format="%b %d %H:%M:%S %Y", errors="coerce")
