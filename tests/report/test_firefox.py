"""One walk through the report, opened from disk in a real Firefox."""

import pytest
from report.audits import crowd, files_of

from sourcevet.report import _page, render

marionette = pytest.importorskip("marionette_driver.marionette")
Wait = pytest.importorskip("marionette_driver").Wait

OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture
def firefox(find_browser, tmp_path):
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    driver = marionette.Marionette(
        app="fxdesktop",
        bin=find_browser("firefox-esr", "firefox"),
        port=0,
        headless=True,
        prefs=OFFLINE | saving,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.timeout.implicit = 60
        yield driver
    finally:
        driver.cleanup()
        driver.instance = None  # its profile is removed now, and not as Python ends


def test_filter_open_a_compressed_page_save_it_and_go_back(firefox, tmp_path, monkeypatch):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def view():
        controls = [find(name).get_property("value") for name in ("#search", "#verdict")]
        return controls, find("#table").text, round(firefox.execute_script("return scrollY"), -1)

    monkeypatch.setattr(_page, "FILE", _page.Room(pages=1_000, plain=10, packs=30))
    audit, path = crowd(100, 60), tmp_path / "report.html"
    path.write_text(render(audit, rows=files_of(audit)), encoding="utf-8")
    firefox.navigate(path.as_uri())
    assert find("#status").text == "Showing 25 of 100."

    find("[href='#only-rejected']").click()
    find("#search").send_keys("w55")
    assert find("#status").text == "Showing 1 of 1 that match."
    before = view()
    find("#table a").click()
    assert find(":target h1").text == "w55 Rejected"
    assert not find("#overview").is_displayed()

    find(":target .save").click()
    saved = tmp_path / "audit-w55.html"
    Wait(firefox, 60).until(lambda _: saved.exists() and saved.stat().st_size)
    firefox.go_back()
    Wait(firefox, 60).until(lambda _: view() == before)  # the place is restored a moment later

    firefox.navigate(saved.as_uri())
    assert find("h1").text == "w55 Rejected"
    assert find(".case").value_of_css_property("border-top-width") == "3px"
