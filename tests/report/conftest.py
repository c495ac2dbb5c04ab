import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from report.audits import KINDS

from sourcevet._result import wording

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module", autouse=True)
def made_up_kinds():
    with pytest.MonkeyPatch.context() as patch:
        for kind, said in KINDS.items():
            patch.setitem(wording.KINDS, kind, said)
        yield


@pytest.fixture(scope="session")
def find_browser():
    def on_path(*commands):
        path = next(filter(None, map(shutil.which, commands)), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{commands[0]} is not on PATH")
        return path

    return on_path


# Playwright keeps an event loop running, which must be gone before other modules start theirs.
@pytest.fixture(scope="module")
def browser(find_browser):
    chromium = find_browser("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file. The test fails if the page requests anything or reports an error."""
    pages, trouble = [], []

    def open_page(html, **options):
        path = tmp_path / f"page-{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        page.set_default_timeout(120_000)
        pages.append(page)
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri())
        return page

    open_page.trouble = trouble
    yield open_page
    for page in pages:
        page.close()
    assert not trouble
