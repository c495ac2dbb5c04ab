"""Fill the templates."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from functools import cache
from importlib import resources
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from sourcevet._errors import InputError
from sourcevet._result import Audit, Check, actions
from sourcevet._result.check import then_and_now
from sourcevet._result.wording import phrases
from sourcevet._result.wording.phrases import figure
from sourcevet._wording import count, did_you_mean, listing, printable, quote, shorten
from sourcevet.report import _charts, _numbers, _summary, _timeline
from sourcevet.report._cases import build_case
from sourcevet.report._readers import Names, Owner, Supplier
from sourcevet.report._rows import (
    Roles,
    RowLookup,
    as_lookup,
    columns_of,
    examples,
    fetch,
    file_names,
)

Paths = Iterable[str | os.PathLike[str]]


class Room(NamedTuple):
    """How many sources, worst first, get a page. This bounds the size of the report.

    Past the first `plain`, pages are brief, and are compressed in `packs` of so many.
    """

    pages: int
    plain: int
    packs: int = 250


FILE = Room(pages=25_000, plain=300)
NOTEBOOK = Room(pages=1_000, plain=50)
# How many disagreements, and how many rows, a page lists.
IN_FULL, IN_BRIEF = 6, 3


class Origin(NamedTuple):
    """What the report is told beside the result."""

    lookup: RowLookup
    files: list[str]
    against: list[str]
    label: str | None
    item: str | None
    show: list[str]


def render(
    audit: Audit | Check,
    *,
    rows: RowLookup | pd.DataFrame | None = None,
    only: Hashable | None = None,
    files: Paths = (),
    against: Paths = (),
    label: str | None = None,
    item: str | None = None,
    show: Iterable[str] = (),
) -> str:
    """The report of an audit or a check: one HTML document that makes no request.

    Parameters
    ----------
    rows
        Where the values of the example rows come from. Either the audited table, whole and in its
        order, or a function from a list of row positions to a data frame with one row for each,
        whose first two columns are "file" and "row". The function is called at most once.
    only
        A source id: give that source's page alone, with no other source's name or rows.
    files, against
        The names of the data, and of a check's accepted data, for a reader who did not run it.
    label, item
        The names of those columns. Where `rows` has them, examples quote them as they stand.
    show
        Further columns whose cells a source's own page may show.
    """
    new, accepted = (file_names(_several(each)) for each in (files, against))
    origin = Origin(as_lookup(rows, audit), new, accepted, label, item, _several(show))
    if only is None:
        return _whole(audit, origin, FILE, framed=False)
    if isinstance(audit, Check):
        raise InputError("A check has no page for one source. Leave out `only`.")
    if only not in audit:
        raise InputError(_no_such_source(audit, only))
    known = Names.of(audit)
    (found_rows,) = fetch([audit[only].examples[:IN_FULL]], origin.lookup)
    roles = Roles(label, item, audit.columns)
    copied = any(only in group for group in audit.copies)
    case = build_case(
        audit[only], found_rows, roles, copied, IN_FULL, _supplier(only, known, origin)
    )
    return _fill("source.html", case=case, basis=_basis(audit, known, origin))


def inline(audit: Audit | Check) -> str:
    """The report in a sandboxed frame, so that its style and script stay out of the notebook."""
    origin = Origin(as_lookup(None, audit), [], [], None, None, [])
    page = _whole(audit, origin, NOTEBOOK, framed=True)
    return _fill("inline.html", conclusion=audit.conclusion, page=Markup.escape(page))


def _whole(result: Audit | Check, origin: Origin, room: Room, framed: bool) -> str:
    if isinstance(result, Check):
        return _check(result, origin, framed)
    known = Names.of(result)
    basis = _basis(result, known, origin)
    listed = actions.in_order(result)[: room.pages]
    numbers = {found.source: n for n, found in enumerate(listed, 1)}
    pages = _pages(result, origin, room, known, basis, numbers)
    return _fill(
        "report.html",
        audit=result,
        origin=origin,
        basis=basis,
        steps=actions.steps(result),
        differences=actions.differences(result),
        notes=actions.notes(result),
        tallies=_summary.tallies(result),
        bands=_summary.size_bands(result),
        funnel=None if result.camps else _charts.funnel(result),
        lanes=_timeline.lanes(result),
        listed=listed,
        numbers=numbers,
        pages=pages[: room.plain],
        packs=[_pack(pages[n : n + room.packs]) for n in range(room.plain, len(pages), room.packs)],
        room=room,
        framed=framed,
    )


def _pages(
    audit: Audit,
    origin: Origin,
    room: Room,
    known: Names,
    basis: _summary.Basis,
    numbers: dict[Hashable, int],
) -> list[Markup]:
    """Each source's page, with the version to send it where that is another."""
    sources = [audit[source] for source in numbers]
    lines = [IN_FULL if n < room.plain else IN_BRIEF for n in range(len(sources))]
    chosen = [found.examples[:most] for found, most in zip(sources, lines, strict=True)]
    copies = {source: group for group in audit.copies for source in group}
    kappas = defaultdict(list)
    for pair in audit.agreement.pairs if audit.agreement else ():
        kappas[pair.first].append(pair)
        kappas[pair.second].append(pair)
    page: Any = _environment().get_template("page.html").module.page  # type: ignore[attr-defined]
    roles, pages = Roles(origin.label, origin.item, audit.columns), []
    for n, (found, rows) in enumerate(zip(sources, fetch(chosen, origin.lookup), strict=True)):
        if n >= room.plain:
            kept = {name: rows.cells[name] for name in roles[:2] if name in rows.cells}
            rows = rows._replace(cells=kept)
        twins = copies.get(found.source, ())
        readers = Owner(), _supplier(found.source, known, origin)
        whole, own = (
            build_case(found, rows, roles, bool(twins), lines[n], reader) for reader in readers
        )
        pages.append(page(whole, own, basis, twins, kappas[found.source], numbers))
    return pages


def _check(check: Check, origin: Origin, framed: bool) -> str:
    roles = Roles(origin.label, origin.item, check.audit.columns if check.audit else {})
    fetched = fetch([each[:IN_FULL] for _, each in check.reasons], origin.lookup)
    reasons = [
        (finding, examples(rows, roles, columns_of([finding]), Owner()))
        for (finding, _), rows in zip(check.reasons, fetched, strict=True)
    ]
    return _fill("check.html", check=check, reasons=reasons, origin=origin, framed=framed)


def _supplier(source: Hashable, known: Names, origin: Origin) -> Supplier:
    return Supplier(source, known, [*origin.show, *filter(None, [origin.item])])


def _basis(audit: Audit, known: Names, origin: Origin) -> _summary.Basis:
    return _summary.Basis.of(audit, Supplier("", known, ()).text(origin.label))


def _pack(pages: Sequence[str]) -> str:
    return base64.b64encode(gzip.compress(json.dumps(pages).encode(), 6, mtime=0)).decode()


def _several(given: Any) -> list[str]:
    return list(map(str, [given] if isinstance(given, str | os.PathLike) else given))


def _no_such_source(audit: Audit, source: Hashable) -> str:
    ids = {str(found.source): found.source for found in audit.sources}
    if str(source) in ids:
        hint = f" Give the id with its type, as {printable(repr(ids[str(source)]))}."
    else:
        hint = did_you_mean(str(source), ids) or f" The sources are {listing(ids)}."
    return f"The audit has no source {quote(source)}.{hint}"


def _fill(template: str, **values: object) -> str:
    made = f"{date.today()} with sourcevet {version('sourcevet')}"
    return _environment().get_template(template).render(values, made=made)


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
    environment.tests.update(known=_numbers.known)
    environment.filters.update(
        counted=count,
        shorten=shorten,
        digest=_digest,
        whole="{:,}".format,
        score=_numbers.score,
        share=_numbers.share,
        along=_numbers.along,
        label=_numbers.label_text,
        figure=figure,
        then_and_now=then_and_now,
        moment=phrases.moment,
        coefficients=phrases.coefficients,
    )
    return environment


def _visible(value: object) -> object:
    """Escaping stops markup. This also spells out terminal codes and reordering characters."""
    return value if isinstance(value, Markup) else printable(value)


def _asset(name: str) -> Markup:
    return Markup((resources.files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _digest(text: str) -> Markup:
    """How a content security policy names the one style sheet or script that it allows."""
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
