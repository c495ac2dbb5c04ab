"""The report on what the filters really return."""

import re

import numpy as np
import pandas as pd
import pytest

from sourcevet import audit, pac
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
