"""The report's size, and how long it takes to write, open and search. Needs Chromium on PATH."""

import runpy
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from sourcevet.report import render

TESTS = Path(__file__).resolve().parents[1] / "tests" / "report"
CROWDS = [(100, 10), (10_000, 100), (10_000, 4_500), (100_000, 45_000)]
SEARCH = """() => {
    const start = performance.now(), box = document.getElementById("search");
    box.value = "w9";
    box.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - start;
}"""


def main():
    audits = runpy.run_path(TESTS / "audits.py")
    flags = runpy.run_path(TESTS / "conftest.py")["OFFLINE"]
    print("| Sources | Rejected | File | Write | Open | First search |\n" + "|---" * 6 + "|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        path = Path(folder) / "report.html"
        for sources, rejected in CROWDS:
            audit = audits["crowd"](sources, rejected)
            rows = audits["files_of"](audits["crowd"](100, 0))
            start = time.process_time()
            path.write_text(render(audit, rows=rows), encoding="utf-8")
            writing = time.process_time() - start
            page = browser.new_page()
            page.goto(path.as_uri(), timeout=0)
            opening = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
            print(
                f"| {sources:,} | {rejected:,} | {path.stat().st_size / 1e6:.1f} MB "
                f"| {writing:.1f} s | {opening / 1000:.1f} s | {page.evaluate(SEARCH):.0f} ms |"
            )
            page.close()


if __name__ == "__main__":
    main()
