"""Prodigy: the JSON Lines of `db-out`, with a line for each answer."""

from __future__ import annotations

import pandas as pd

from sourcevet.files._exports.answers import (
    LABELS,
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

NAME = "Prodigy"
_OWN = {"answer", "accept", "options", "user_input", "config", "meta", "tokens", "flagged", "score"}
_REGIONS = {"spans": "spans", "audio_spans": "spans", "relations": "relations between spans"}


def wrote(values: pd.DataFrame) -> bool:
    return {"_input_hash", "_task_hash", "answer"} <= set(values.columns)


def read(sheet: Sheet) -> Answers:
    values, verdicts = sheet.values, cells(sheet.values, "answer")
    drawn = any("manual" in str(view) for view in set(cells(values, "_view_id")))
    regions = [name for name in _REGIONS if drawn and name in values]
    questions = {name: "boxes" if "image" in values else _REGIONS[name] for name in regions}
    item, labels = "_input_hash", ["accept"]
    if "accept" in values:  # the options that were chosen, which count if the task was accepted
        questions["accept"] = kind_of(cells(values, "accept"))
    elif not regions:  # yes or no to a suggestion, and an input may get several
        questions["answer"], item, labels = LABELS, "_task_hash", ["accept", "reject"]
    own = [name for name in values if name in _OWN or name in _REGIONS or name.startswith("_")]
    if "meta" in values:  # it often holds the item's own id, or its known label
        records = [decoded(each) or {} for each in cells(values, "meta")]
        meta = table(sheet.name, records).add_prefix("meta.")
        values, own = values.assign(**meta), [*own, *meta.columns]
    source = next((n for n in ("_annotator_id", "_session_id") if any(cells(values, n))), None)
    return answers(
        sheet,
        values,
        Layout(NAME, source, item, questions, own),
        skipped=[verdict not in labels for verdict in verdicts],
        time=pd.to_datetime(seconds(cells(values, "_timestamp")), unit="s", errors="coerce"),
    )
