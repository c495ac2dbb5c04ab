"""Argilla: records as `to_json` nests them, or as `to_datasets` and `to_hub` flatten them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from sourcevet.files._exports.answers import (
    Answers,
    Layout,
    answers,
    beside,
    cells,
    for_each_answer,
    kind_of,
    table,
)
from sourcevet.files._sheet import Sheet

NAME = "Argilla"
_USERS = ".responses.users"
_OWN = ("id", "status", "_server_id", "inserted_at", "updated_at")

# A record's position, a question, a user, the answer and its status.
_Response = tuple[int, str, Any, Any, Any]


def wrote(values: pd.DataFrame) -> bool:
    if {"id", "fields", "responses"} <= set(values.columns):
        return isinstance(values["responses"].iloc[0], dict)
    return "id" in values and any(name.endswith(_USERS) for name in values.columns)


def read(sheet: Sheet) -> Answers:
    values, ids = sheet.values, cells(sheet.values, "id")
    if "responses" in values and "fields" in values:
        parts = zip(cells(values, "fields"), cells(values, "metadata"), strict=True)
        data = table(sheet.name, [fields | (metadata or {}) for fields, metadata in parts])
        responses = _nested(values)
    else:
        tools = values.columns.str.contains(r"\.(?:responses|suggestion)\b")
        data = values.loc[:, ~(tools | values.columns.isin(_OWN))]
        responses = _flattened(values)
    given: dict[tuple[int, Any], dict[str, Any]] = defaultdict(dict)
    unsent = {}
    for at, question, user, value, status in responses:
        name = f"responses.{question}" if question in ("id", "user_id") else question
        given[at, user][name] = value
        if status:  # not every version exports it
            unsent[at, user] = status != "submitted"
    keys = sorted(given, key=lambda key: key[0])
    rows = [{"id": ids[at], "user_id": user} | given[at, user] for at, user in keys]
    own = table(sheet.name, rows)
    questions = {name: kind_of(cells(own, name)) for name in own.columns[2:]}
    positions = [at for at, _ in keys]
    return answers(
        sheet,
        beside(own, for_each_answer(sheet.name, data, positions), "fields."),
        Layout(NAME, "user_id", "id", questions, answer_id="id"),
        positions,
        skipped=[unsent.get(key) for key in keys],
    )


def _nested(values: pd.DataFrame) -> Iterator[_Response]:
    for at, record in enumerate(cells(values, "responses")):
        for question, responses in (record or {}).items():
            for each in responses or ():
                yield at, question, each["user_id"], each.get("value"), each.get("status")


def _flattened(values: pd.DataFrame) -> Iterator[_Response]:
    for question in (name.removesuffix(_USERS) for name in values if name.endswith(_USERS)):
        columns = (cells(values, f"{question}.responses{end}") for end in (".users", "", ".status"))
        for at, (users, given, states) in enumerate(zip(*columns, strict=True)):
            for turn, user in enumerate(users or ()):
                yield at, question, user, given[turn], states and states[turn]
