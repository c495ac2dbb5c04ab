"""Tables with known bad sources, and what it means for two audits to agree."""

import numpy as np
import pandas as pd
import pytest

BAD = {"s1", "s4"}
FEATURES = ["a", "b", "colour"]


def make(rows=3_000, sources=8, items=False, regression=False):
    rng = np.random.default_rng(0)
    things = rows // 4 if items else rows
    a, b = rng.normal(size=(2, things))
    colour = rng.choice(["red", "green", "blue"], things)
    table = pd.DataFrame({"a": a, "b": b, "colour": colour, "item": np.arange(things)})
    if items:
        table = pd.concat([table] * 4, ignore_index=True)
        number = (
            rng.integers(sources, size=things)[table["item"]] + table.index // things
        ) % sources
    else:
        number = rng.integers(sources, size=rows)
    table["source"] = "s" + pd.Series(number).astype(str)
    score = table["a"] + table["b"] / 2 + (table["colour"] == "red") + rng.normal(0, 0.3, rows)
    score = score.where(~table["source"].isin(BAD), -score)
    table["label"] = score if regression else np.where(score > 0, "yes", "no")
    return table


def arguments(table, items=False, features=FEATURES):
    return table[features], table["label"], table["source"], table["item"] if items else None


def assert_agree(found, expected):
    assert set(found.rejected) == BAD
    ours, theirs = (each.to_frame().sort_index() for each in (found, expected))
    assert ours["verdict"].to_dict() == theirs["verdict"].to_dict()
    assert ours["rows"].tolist() == theirs["rows"].tolist()
    assert ours["quality"].tolist() == pytest.approx(theirs["quality"].tolist(), abs=1e-3)
    assert (found.task, found.classes) == (expected.task, expected.classes)
    assert found.columns == expected.columns
    assert found.missing_labels == expected.missing_labels
    assert found.missing_sources == expected.missing_sources
