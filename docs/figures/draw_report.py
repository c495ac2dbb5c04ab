"""Redraw report.png: the top of the demo's report. Needs the dev extra, and Chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from sourcevet.cli.demo import demo

WIDTH = 1080
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

with tempfile.TemporaryDirectory() as folder:
    report = Path(folder) / "demo.html"
    demo(["--report", str(report)], standalone_mode=False)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        charts = page.locator("#charts").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": charts["y"] + charts["height"] + 24}
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=top)))

small = picture.convert("RGB").quantize(256)
small.save(Path(__file__).with_name("report.png"), optimize=True)
