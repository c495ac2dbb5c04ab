"""Label Studio: JSON with a record for each task, or CSV and JSON-MIN with one for each answer."""

from __future__ import annotations

from typing import Any

import pandas as pd

from sourcevet._table.cells import as_written
from sourcevet._table.dates import in_utc
from sourcevet.files._exports.answers import (
    GRADES,
    LABELS,
    TEXT,
    Answers,
    Layout,
    answers,
    beside,
    cells,
    decoded,
    for_each_answer,
    kind_of,
    seconds,
    table,
)
from sourcevet.files._sheet import Sheet

NAME = "Label Studio"
_OWN = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
# The key in a result's value that holds the answer, for each control that labels a whole task.
_KINDS = {
    "choices": LABELS,
    "taxonomy": LABELS,
    "selected": LABELS,
    "number": LABELS,
    "rating": GRADES,
    "text": TEXT,
}


def wrote(values: pd.DataFrame) -> bool:
    if {"id", "data", "annotations"} <= set(values.columns):
        return isinstance(values["data"].iloc[0], dict)
    return {"id", "annotator", "annotation_id", "lead_time"} <= set(values.columns)


def read(sheet: Sheet) -> Answers:
    return _read_rows(sheet) if "annotation_id" in sheet.values else _read_tasks(sheet)


def _read_tasks(sheet: Sheet) -> Answers:
    positions, rows, done, questions = [], [], [], dict[str, str]()
    tasks = zip(cells(sheet.values, "id"), cells(sheet.values, "annotations"), strict=True)
    for at, (task, made) in enumerate(tasks):
        for annotation in made or ():
            who = annotation.get("completed_by")
            if isinstance(who, dict):
                who = who.get("email") or who["id"]
            row = {"id": task, "annotator": who, "annotation_id": annotation.get("id")}
            for result in annotation["result"] or ():
                if name := result.get("from_name"):  # a relation between regions has none
                    name = f"result.{name}" if name in _OWN else name
                    questions[name], row[name] = _answer(result["value"], result["type"])
            rows.append(row | {key: annotation.get(key) for key in ("created_at", "lead_time")})
            positions.append(at)
            done.append(annotation)
    own = table(sheet.name, rows)
    data = for_each_answer(sheet.name, table(sheet.name, cells(sheet.values, "data")), positions)
    return answers(
        sheet,
        beside(own, data, "data."),
        Layout(NAME, "annotator", "id", questions, set(own.columns), answer_id="annotation_id"),
        positions,
        skipped=[bool(each.get("was_cancelled") or each.get("skipped")) for each in done],
        gold=[bool(each.get("ground_truth")) for each in done],
        **_timing(own),
    )


def _answer(value: dict[str, Any], control: str) -> tuple[str, Any]:
    """What kind of answer a result holds, and the answer."""
    if value.keys() & {"start", "ranges"}:
        return f"spans, {control}", None
    if value.keys() & {"x", "points", "rle", "sequence"}:
        return f"boxes or shapes, {control}", None
    key = next((key for key in _KINDS if key in value), None)
    if key == "taxonomy":
        return LABELS, [" > ".join(path) for path in value[key]]
    return (_KINDS[key], value[key]) if key else (control, None)


def _read_rows(sheet: Sheet) -> Answers:
    """Nothing here tells a question from the task's data, but that its answers differ."""
    values, questions = sheet.values.copy(), {}
    tasks = as_written(values["id"])
    for name in values.columns.difference(_OWN, sort=False):
        if as_written(values[name]).groupby(tasks).nunique().max() > 1:
            read = [_cell(decoded(cell)) for cell in cells(values, name)]
            questions[name] = next((kind for kind, _ in read if kind != LABELS), LABELS)
            values[name] = pd.Series([answer for _, answer in read], dtype=object)
    layout = Layout(NAME, "annotator", "id", questions, _OWN, answer_id="annotation_id")
    return answers(sheet, values, layout, **_timing(values))


def _timing(values: pd.DataFrame) -> dict[str, Any]:
    time = in_utc(pd.Series(cells(values, "created_at"), dtype=object))
    return {"time": time, "seconds": seconds(cells(values, "lead_time"))}


def _cell(cell: Any) -> tuple[str, Any]:
    """A lone choice is written bare, and all else as its result's value or a list of those."""
    first = cell[0] if isinstance(cell, list) and cell else cell
    return _answer(first, kind_of([cell])) if isinstance(first, dict) else (LABELS, cell)
