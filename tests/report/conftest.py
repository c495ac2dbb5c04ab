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
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
}
# The channel makes Playwright drive an ordinary Firefox, and not a build of its own.
BROWSERS = {
    "chromium": (["chromium", "chromium-browser"], {"args": OFFLINE}),
    "firefox": (
        ["firefox-esr", "firefox"],
        {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX_OFFLINE},
    ),
}


@pytest.fixture(scope="module", autouse=True)
def made_up_kinds():
    with pytest.MonkeyPatch.context() as patch:
        for kind, said in KINDS.items():
            patch.setitem(wording.KINDS, kind, said)
        yield


# Playwright keeps an event loop running, which must be gone before other modules start theirs.
@pytest.fixture(scope="module")
def launch():
    started = {}

    def browser(name):
        commands, options = BROWSERS[name]
        path = next(filter(None, map(shutil.which, commands)), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
        if name not in started:
            started[name] = playwright[name].launch(executable_path=path, **options)
        return started[name]

    with sync_playwright() as playwright:
        yield browser
        for each in started.values():
            each.close()


@pytest.fixture
def visit(request, launch, tmp_path):
    """Open HTML from a file. The test fails if the page requests anything or reports an error."""
    browser = launch(getattr(request, "param", "chromium"))
    pages, trouble = [], []

    def open_page(html, **options):
        path = tmp_path / f"page-{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(**options)
        page.set_default_timeout(60_000)
        pages.append(page)
        local = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda asked: asked.url.startswith(local) or trouble.append(asked.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri())
        return page

    open_page.trouble = trouble
    yield open_page
    for page in pages:
        page.close()
    assert not trouble
