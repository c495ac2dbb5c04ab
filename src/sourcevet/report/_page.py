"""Fill the templates."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Hashable
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from sourcevet._errors import InputError
from sourcevet._result import Audit
from sourcevet._wording import count, listing, printable, quote, shorten
from sourcevet.report import _charts, _numbers, _summary
from sourcevet.report._cases import FLAGGED, build_cases
from sourcevet.report._examples import RowLookup, as_lookup


class Room(NamedTuple):
    """How many sources, worst first, get each part of the page. This bounds its size."""

    table: int
    cases: int
    full_cases: int
    open_cases: int


FILE = Room(table=25_000, cases=10_000, full_cases=300, open_cases=25)
NOTEBOOK = Room(table=1_000, cases=100, full_cases=100, open_cases=10)


def render(
    audit: Audit, *, rows: RowLookup | pd.DataFrame | None = None, only: Hashable | None = None
) -> str:
    """The report: one HTML document that needs no other file and makes no request.

    Parameters
    ----------
    rows
        Where the values of the example rows come from. Either the audited table, whole and in its
        order, or a function from a list of row positions to a data frame with one row for each,
        whose first two columns are "file" and "row". The function is called at most once.
    only
        A source id: give that source's page alone, with no other source's name or rows.
    """
    lookup = as_lookup(rows, audit)
    if only is None:
        return _whole(audit, lookup, FILE)
    if only not in audit:
        raise InputError(_no_such_source(audit, only))
    (case,) = build_cases(audit, [audit[only]], lookup, full=1)
    # This template is not given the audit, so it has no other source to show.
    return _fill("source.html", case=case, basis=_summary.Basis.of(audit))


def inline(audit: Audit) -> str:
    """The report in a sandboxed frame, so that its style and script stay out of the notebook."""
    page = _whole(audit, None, NOTEBOOK, framed=True)
    return _fill("inline.html", conclusion=audit.conclusion, page=Markup.escape(page))


def _whole(audit: Audit, lookup: RowLookup | None, room: Room, framed: bool = False) -> str:
    flagged = [found for found in audit.sources if found.verdict in FLAGGED]
    cases = build_cases(audit, flagged[: room.cases], lookup, room.full_cases)
    return _fill(
        "report.html",
        audit=audit,
        basis=_summary.Basis.of(audit),
        tallies=_summary.tallies(audit),
        bands=_summary.size_bands(audit),
        funnel=None if audit.camps else _charts.funnel(audit),
        map=_charts.agreement_map(audit),
        cases=cases,
        anchors={case.found.source: f"source-{n}" for n, case in enumerate(cases, 1)},
        flagged=len(flagged),
        room=room,
        framed=framed,
    )


def _no_such_source(audit: Audit, source: Hashable) -> str:
    ids = {str(found.source): found.source for found in audit.sources}
    if str(source) in ids:
        hint = f"Give the id with its type, as {printable(repr(ids[str(source)]))}."
    elif close := get_close_matches(str(source), ids, 1):
        hint = f"Did you mean {quote(close[0])}?"
    else:
        hint = f"The sources are {listing(ids)}."
    return f"The audit has no source {quote(source)}. {hint}"


def _fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=_asset("report.css"), script=_asset("report.js"))
    environment.filters.update(
        counted=count,
        shorten=shorten,
        digest=_digest,
        whole="{:,}".format,
        score=_numbers.score,
        share=_numbers.share,
        along=_numbers.along,
    )
    return environment


def _visible(value: object) -> object:
    """Escaping stops markup. This also spells out terminal codes and reordering characters."""
    if isinstance(value, Markup) or str(value).isprintable():
        return value
    return printable(value)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _digest(text: str) -> Markup:
    """How a content security policy names the one style sheet or script that it allows."""
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
