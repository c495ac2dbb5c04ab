"""doccano: a file for each annotator, which lists every example, labelled or not."""

from __future__ import annotations

import pandas as pd

from sourcevet.files._exports.answers import Answers, Layout, answers, cells, kind_of
from sourcevet.files._sheet import Sheet

NAME = "doccano"
_QUESTIONS = ("label", "cats", "entities", "relations", "bbox", "segmentation")


def wrote(values: pd.DataFrame) -> bool:
    has_example = {"text", "filename"} & set(values.columns)
    has_question = set(_QUESTIONS) & set(values.columns)
    return bool(has_example and has_question) and {"id", "Comments"} <= set(values.columns)


def read(sheet: Sheet) -> Answers:
    values, questions = sheet.values.copy(), {}
    for name in values.columns.intersection(_QUESTIONS):
        given = list(map(_labels, cells(values, name)))
        values[name], questions[name] = pd.Series(given, dtype=object), kind_of(given)
    # Other tables have such columns too, in which `id` need not be shared between the files.
    layout = Layout(NAME, None, None, questions, ["Comments"], answer_id="id")
    return answers(sheet, values, layout)


def _labels(cell: object) -> object:
    if isinstance(cell, str) and "#" in cell.strip("#"):  # as a CSV file joins them
        return cell.split("#")
    return None if cell == [] else cell
