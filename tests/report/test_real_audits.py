"""The report on what the filters really return."""

import re

import numpy as np
import pandas as pd
import pytest
from report.audits import words

from sourcevet import Audit, audit, check, pac
from sourcevet.report import render

NAMES = np.array(["acme", "borealis", "cinder", "dovetail", "kestrel"])


@pytest.mark.parametrize(("run", "numeric"), [(audit, False), (audit, True), (pac.audit, False)])
def test_a_rejected_sources_page_shows_its_own_rows_and_no_other_source(run, numeric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 2)), columns=["height", "width"])
    sources = rng.choice(NAMES, len(X))
    value = np.where(sources == "acme", -1, 1) * X["height"] + rng.normal(0, 0.1, len(X))
    y = value if numeric else (value > 0).map({True: "tall", False: "short"})
    result = run(X, y.mask(X.index < 7), sources)
    table = X.assign(ticket=[f"{name}#{n}" for n, name in enumerate(sources)])

    html = render(result, rows=table, only="acme", item="ticket")
    assert result.rejected == ["acme"]
    assert [name for name in NAMES if name in html] == ["acme"]
    shown = re.findall(r"<tbody><tr><td>(\d+)</td>.*?acme#(\d+)", html, re.DOTALL)
    assert shown
    assert all(int(row) == int(position) + 1 for row, position in shown)
    assert all(name in render(result, rows=table) for name in NAMES)


def deliveries(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"height": rng.normal(size=rows), "kg": rng.normal(70, 5, rows)})
    return X, X["height"] + rng.normal(0, 0.1, rows) > 0, rng.choice(NAMES, rows)


def test_a_lapse_and_a_unit_reach_the_actions_and_the_timeline():
    X, y, sources = deliveries(3000)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index, "h")
    y ^= (sources == "acme") & (X.index > 2000)
    X.loc[sources == "cinder", "kg"] *= 1000
    result = audit(X, y, sources, times=times)

    text = words(render(Audit.from_json(result.to_json()), rows=X))
    assert "Send back the rows of acme since 2024-03-2" in text
    assert "Correct kg in cinder" in text
    assert "Shaded: since 2024-03-2" in words(render(result, only="acme"))


@pytest.mark.parametrize("task", ["classification", "ordinal", "regression", "multilabel"])
def test_shared_items_of_every_task_are_shown(task):
    rng = np.random.default_rng(0)
    items, sources = np.repeat(np.arange(80), 5), np.tile(NAMES, 80)
    y = np.where(rng.random(400) < 0.2, rng.integers(4, size=400), items % 4)
    labels = [("ab"[n % 2], "cd"[n // 2]) for n in y] if task == "multilabel" else y
    result = audit(None, pd.Series(labels), sources, items=items, task=task, gold={0: labels[0]})
    html = render(result)
    assert f"alpha is {result.agreement.alpha:.2f}" in words(html)
    assert render(Audit.from_json(result.to_json())) == html


def test_a_stopped_delivery_shows_the_cells_at_fault():
    X, y, _ = deliveries(2000)
    new, new_y, _ = deliveries(300, seed=1)
    new["kg"] *= 1000
    text = words(render(check(new, new_y, against=(X, y)), rows=new))
    assert "Stop this delivery" in text
    assert re.search(r"Rows to check .* kg \d{5}\.", text)
