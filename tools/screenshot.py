"""Picture a report.html in headless Chromium: python -m tools.screenshot PAGE OUTPUT.png|OUTPUT.pdf"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

WIDTH = 1240


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's browser, so that nothing is downloaded."""
    executable = shutil.which("chromium")
    if executable is None:
        raise FileNotFoundError("chromium is not on PATH; run: python -m tools.packages test")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


def capture(browser: Browser, source: Path, output: Path, until: str | None = None, dark: bool = False) -> None:
    with browser.new_context(viewport={"width": WIDTH, "height": 300}, offline=True) as context:
        page = context.new_page()
        page.emulate_media(color_scheme="dark" if dark else "light")
        page.goto(source.resolve(strict=True).as_uri())
        if output.suffix == ".pdf":
            page.pdf(path=output, format="A4")
            return
        if until:
            page.add_style_tag(content=f"#{until} ~ section, footer {{ display: none }}")
        page.screenshot(path=output, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.screenshot", description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--until", metavar="SECTION", help="end the picture after this section, such as topology")
    parser.add_argument("--dark", action="store_true")
    arguments = parser.parse_args()
    try:
        with chromium() as browser:
            capture(browser, arguments.page, arguments.output, arguments.until, arguments.dark)
    except FileNotFoundError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
