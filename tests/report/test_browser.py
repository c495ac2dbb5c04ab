"""The report opened from disk, in a real Chromium."""

from dataclasses import replace
from itertools import combinations

import pytest
from report.audits import (
    MARKUP,
    MARKUP_AS_SHOWN,
    audit_of,
    crowd,
    files_of,
    full_of_markup,
    source,
    team,
    vendors,
)

from sourcevet.report import _page, render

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


def test_back_returns_to_the_same_view(visit):
    page = visit(render(crowd(100, 40)))

    def view():
        controls = [page.input_value(name) for name in ("#search", "#verdict")]
        return listed(page), controls, round(page.evaluate("scrollY"), -1)

    def back():
        page.evaluate("new Promise(done => { onhashchange = done; history.back() })")

    page.click("[href='#only-trusted']")
    page.fill("#search", "w5")
    sort_by(page, "Rows")
    link = page.locator("#table a").first
    link.scroll_into_view_if_needed()
    before = view()
    assert before[1] == ["w5", "trusted"]
    link.click()
    assert page.inner_text("h1:visible") == f"{before[0][0]} Trusted"
    assert page.evaluate("scrollY") == 0
    page.click("#pages a[href='#sources']:visible")
    page.select_option("#verdict", "Rejected")
    back()
    back()
    assert view() == before
    page.reload()
    assert view()[:2] == before[:2]
    back()
    assert (len(listed(page)), view()[1]) == (25, ["", ""])


def test_every_chart_leads_to_a_sources_page(visit):
    page = visit(render(team()), **PHONE)
    for mark, name in (("#funnel .rejected path", "acme"), ("#periods .period", "dovetail")):
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.click(mark)
        assert page.inner_text("h1:visible bdi") == name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.click("a[href='#overview']:visible")


def test_the_keyboard_reaches_and_works_the_table(visit):
    page = visit(render(vendors()))
    page.get_by_role("navigation").get_by_text("All sources").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type("trusted")
    for key in ("Tab", "Tab", "Enter", "Space"):
        page.keyboard.press(key)
    assert listed(page) == ["ember", "dovetail"]
    assert page.inner_text("[aria-sort=descending]") == "Source"


def test_a_compressed_page_is_found_and_opened(visit, monkeypatch):
    monkeypatch.setattr(_page, "FILE", _page.Room(pages=1_000, plain=10, packs=30))
    page = visit(render(crowd(200, 80)))
    page.click("#more")
    assert page.inner_text("#status") == "Showing 125 of 200."
    for name in ("w10", "w39", "w40", "w199"):
        page.fill("#search", name)
        page.click("#table a >> nth=0")
        assert page.inner_text(":target h1 bdi") == name
        page.click(":target a[href='#sources']")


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
    assert page.locator(".case:visible h1 bdi").all_inner_texts() == ["w0", "w1"]
    page.click("#table a[href='#source-3']")
    assert page.locator("h1:visible").count() == 1


def saved(page):
    """What the button on the first source's page offers to save, and under which name."""
    page.click("#table a >> nth=0")
    with page.expect_download() as download:
        page.click(".save:visible")
    return download.value.path().read_text(encoding="utf-8"), download.value.suggested_filename


def test_a_saved_page_is_that_sources_own_page(visit):
    options = {"rows": files_of(vendors()), "item": "id", "files": NAMES}
    html, file = saved(visit(render(team(), **options)))
    assert file == "audit-acme.html"
    assert [name for name in NAMES if name in html] == ["acme"]
    own = render(team(), only="acme", **options)
    assert visit(html).screenshot(full_page=True) == visit(own).screenshot(full_page=True)


def test_markup_stays_text_on_a_phone_and_in_a_saved_page(visit):
    audit, rows = full_of_markup()
    page = visit(render(audit, rows=rows, show=MARKUP), **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for each in (page, visit(saved(page)[0], **PHONE)):
        assert each.locator("img").count() == 0
        assert each.inner_text(".case h1 bdi") == MARKUP_AS_SHOWN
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
    page = visit(
        render(replace(team(), sources=(*team().sources, source("fir")))), color_scheme=scheme
    )
    marks = page.eval_on_selector_all("#funnel path", "all => all.map(p => p.getAttribute('d'))")
    assert len(set(marks)) == 5
    ground = page.eval_on_selector(".tiles li", "e => getComputedStyle(e).backgroundColor")
    inks = page.eval_on_selector_all(".tiles *", "all => all.map(e => getComputedStyle(e).color)")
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
    first.click("#table a")
    assert first.inner_text("h1:visible bdi") == "ember"
    assert "#" not in page.url
    assert first.evaluate("origin") == "null"
