"""The report's size, and the CPU time to write, open and search it. Needs Chromium on PATH."""

import runpy
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from sourcevet._result import wording
from sourcevet.report import render

TESTS = Path(__file__).resolve().parents[1] / "tests" / "report"
CROWDS = [(100, 10), (10_000, 4_500)]
SEARCH = """() => {
    const box = document.getElementById("search");
    box.value = "w9";
    box.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
}"""


def busy_seconds(devtools):
    """The CPU time of the page's main thread so far."""
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def main():
    sys.path.append(str(TESTS.parent))
    audits = runpy.run_path(TESTS / "audits.py")
    wording.KINDS.update(audits["KINDS"])
    flags = runpy.run_path(TESTS / "conftest.py")["OFFLINE"]
    print("| Sources | Rejected | File | Write | Open | Search | A page |\n" + "|---" * 7 + "|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        path = Path(folder) / "report.html"
        for sources, rejected in CROWDS:
            audit = audits["crowd"](sources, rejected)
            rows = audits["files_of"](audit)
            start = time.process_time()
            path.write_text(render(audit, rows=rows), encoding="utf-8")
            writing = time.process_time() - start
            page = browser.new_page()
            devtools = page.context.new_cdp_session(page)
            devtools.send("Performance.enable")
            page.goto(path.as_uri(), timeout=0)
            page.screenshot(timeout=0)
            opening = busy_seconds(devtools)
            page.evaluate(SEARCH)
            searching = busy_seconds(devtools) - opening
            page.evaluate(f"location.hash = 'source-{min(sources, 9_999)}'")
            page.wait_for_function("() => document.querySelector(':target article')?.offsetHeight")
            visiting = busy_seconds(devtools) - opening - searching
            print(
                f"| {sources:,} | {rejected:,} | {path.stat().st_size / 1e6:.1f} MB "
                f"| {writing:.1f} s | {opening:.1f} s | {1000 * searching:.0f} ms "
                f"| {1000 * visiting:.0f} ms |"
            )
            page.close()


if __name__ == "__main__":
    main()
