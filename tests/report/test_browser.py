"""The report in a real Chromium."""

from dataclasses import replace
from itertools import combinations

import pytest
from report.audits import (
    MARKUP_AS_SHOWN,
    audit_of,
    crowd,
    files_of,
    full_of_markup,
    source,
    vendors,
)

from sourcevet.report import render

PHONE = {"viewport": {"width": 320, "height": 640}}
NAMES = ["acme", "borealis", "cinder", "dovetail", "ember"]


def listed(page):
    return page.locator("#table tbody th:visible").all_inner_texts()


def sort_by(page, heading):
    page.get_by_role("button", name=heading, exact=True).click()
    return listed(page)


def test_the_table_sorts_searches_and_filters(visit):
    page = visit(render(vendors()))
    assert listed(page) == NAMES
    assert sort_by(page, "Rows") == ["cinder", "ember", "dovetail", "acme", "borealis"]
    assert sort_by(page, "Rows") == ["borealis", "acme", "dovetail", "ember", "cinder"]
    assert sort_by(page, "Quality") == ["acme", "cinder", "borealis", "dovetail", "ember"]
    assert sort_by(page, "Verdict") == NAMES
    page.select_option("#verdict", "Trusted")
    assert listed(page) == ["dovetail", "ember"]
    page.fill("#search", " DÓVE")
    assert listed(page) == ["dovetail"]
    page.fill("#search", "cats")
    assert page.inner_text("#status") == "No source matches."
    page.select_option("#verdict", "")
    assert listed(page) == ["acme"]


def test_a_name_comes_before_sentences_that_hold_it(visit):
    page = visit(render(audit_of(source(1), source(190), source(90), source(2, quality=0.5))))
    assert sort_by(page, "Source") == ["1", "2", "90", "190"]
    page.fill("#search", "90")
    assert listed(page) == ["90", "190", "1"]


def test_the_keyboard_reaches_and_works_the_table(visit):
    page = visit(render(vendors()))
    page.get_by_role("navigation").get_by_text("All sources").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("trusted")
    for key in ("Tab", "Tab", "Enter", "Space"):
        page.keyboard.press(key)
    assert listed(page) == ["ember", "dovetail"]
    assert page.inner_text("[aria-sort=descending]") == "Source"


def test_any_of_ten_thousand_sources_can_be_found_and_opened(visit):
    audit = crowd(10_000, 4_000)
    page = visit(render(audit, rows=files_of(audit)))
    # Playwright's selectors walk the whole page, which is slow at this size.
    search, more, status, finding = (
        page.evaluate_handle("id => document.getElementById(id)", name)
        for name in ("search", "more", "status", "source-4000")
    )
    assert status.inner_text() == "Showing 25 of 10,000."
    more.click()
    assert status.inner_text() == "Showing 125 of 10,000."
    search.fill("w3999")
    assert not finding.is_visible()
    page.evaluate_handle("document.querySelector('#table a')").click()
    assert finding.is_visible()
    assert finding.inner_text().startswith("w3999 Rejected")
    assert "Rows to check" in finding.inner_text()


def test_without_scripts_everything_can_be_read(visit):
    page = visit(render(crowd(100, 40)), java_script_enabled=False)
    assert len(listed(page)) == 100
    assert page.locator("button:visible, input:visible").count() == 0
    assert page.locator("#funnel path:visible").count() == 100
    page.click("#table a[href='#source-40']")
    assert page.is_visible("#source-40")


def test_print_has_the_whole_table_and_no_controls(visit):
    page = visit(render(crowd(100, 2)))
    page.evaluate(
        "addEventListener('beforeprint', () => { window.printed = table.tBodies[0].rows.length })"
    )
    page.pdf()
    assert page.evaluate("printed") == 100
    assert len(listed(page)) == 25
    page.emulate_media(media="print")
    assert page.locator("input:visible, .save:visible, #more:visible").count() == 0


def test_a_saved_page_is_that_sources_own_page(visit):
    audit = vendors()
    page = visit(render(audit, rows=files_of(audit)))
    with page.expect_download() as download:
        page.click("#source-1 .save")
    saved = download.value.path().read_text(encoding="utf-8")
    assert download.value.suggested_filename == "audit-acme.html"
    assert [name for name in NAMES if name in saved] == ["acme"]
    own = render(audit, rows=files_of(audit), only="acme")
    assert visit(saved).screenshot(full_page=True) == visit(own).screenshot(full_page=True)


def test_markup_stays_text_on_a_phone_and_in_a_saved_page(visit):
    audit, rows = full_of_markup()
    page = visit(render(audit, rows=rows), **PHONE)
    with page.expect_download() as download:
        page.click(".save")
    for each in (page, visit(download.value.path().read_text(encoding="utf-8"), **PHONE)):
        assert each.locator("img").count() == 0
        assert each.inner_text(".case h3 bdi") == MARKUP_AS_SHOWN
        assert each.inner_text(".values bdi") == MARKUP_AS_SHOWN
        assert each.evaluate("document.documentElement.scrollWidth") == 320


def test_the_policy_stops_markup_that_escaping_had_missed(visit):
    slip = "<script>window.ran = true</script><style>h1 { display: none }</style>"
    page = visit(render(vendors()).replace("<main>", slip + "<main>", 1))
    assert page.evaluate("window.ran") is None
    assert page.is_visible("h1")
    assert [("Content Security Policy" in message) for message in visit.trouble] == [True, True]
    visit.trouble.clear()


def test_on_a_phone_the_charts_names_are_legible_and_apart(visit):
    page = visit(render(crowd(40, 8)), **PHONE)
    boxes = page.eval_on_selector_all(".name", "all => all.map(e => e.getBoundingClientRect())")
    assert len(boxes) >= 4
    assert all(box["height"] >= 12 and 0 <= box["x"] <= 320 - box["width"] for box in boxes)
    for a, b in combinations(boxes, 2):
        beside = a["x"] + a["width"] <= b["x"] or b["x"] + b["width"] <= a["x"]
        assert beside or abs(a["y"] - b["y"]) >= 11


def luminance(colour):
    """WCAG's relative luminance of 'rgb(r, g, b)'."""
    channels = (int(each) / 255 for each in colour[4:-1].split(","))
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_verdicts_differ_in_shape_and_text_has_contrast(visit, scheme):
    page = visit(render(vendors()), color_scheme=scheme)
    marks = page.eval_on_selector_all("#map path", "all => all.map(p => p.getAttribute('d'))")
    assert len(set(marks)) == 4
    ground = page.eval_on_selector(".tallies li", "e => getComputedStyle(e).backgroundColor")
    inks = page.eval_on_selector_all(".tallies *", "all => all.map(e => getComputedStyle(e).color)")
    for ink in inks:
        dark, light = sorted([luminance(ink), luminance(ground)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5


def test_a_notebook_shows_it_without_being_disturbed(visit):
    outputs = (audit._repr_html_() for audit in (vendors(), replace(vendors(), findings=())))
    notebook = "<!doctype html><h1>Notebook</h1><input id='search'>"
    look = (
        "() => ['h1', 'input', 'body'].map(s => getComputedStyle(document.querySelector(s)).font)"
    )
    page = visit(notebook + "".join(outputs))
    assert page.evaluate(look) == visit(notebook).evaluate(look)
    first, second = page.main_frame.child_frames
    first.click("nav a[href='#sources']")
    first.fill("#search", "ember")
    assert (listed(first), listed(second)) == (["ember"], NAMES)
    assert "#" not in page.url
    assert first.evaluate("origin") == "null"
