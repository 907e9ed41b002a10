"""Opens pages in Chromium, and checks a program against its TypeScript declarations."""

from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from checks import require
from product.support import output_of

TOOLS = Path(__file__).parents[2] / "benchmarks" / "web" / "node_modules"
FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
LAPTOP, PHONE = {"width": 1024, "height": 768}, {"width": 390, "height": 844}


@contextmanager
def opened(url, viewport=LAPTOP, may_log=False, **options):
    """A Playwright page. The test fails if the page throws, or logs anything, such as a file that it did not find."""
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=FLAGS.split())
        page, complaints = browser.new_page(viewport=viewport, **options), []
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("console", lambda message: may_log or complaints.append(message.text))
        page.goto(url)
        yield page
        browser.close()
        assert not complaints


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def example_page(folder, **options):
    """A built folder's example.html, served as its comment says, once it has loaded the model."""
    with served(folder) as url, opened(f"{url}example.html", **options) as page:
        settled(page)
        yield page


def settled(page):
    """The status of an example.html, once it is no longer at work."""
    page.wait_for_function("!document.querySelector('#status').textContent.endsWith('...')")
    return page.inner_text("#status")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")


def assert_suits_any_screen(page):
    """It needs no scrolling sideways, and its text is light in dark mode."""
    for viewport, scheme in ((LAPTOP, "light"), (PHONE, "dark")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate("+getComputedStyle(document.body).color.match(/\\d+/)")
        assert (red > 128) == (scheme == "dark")
        assert not overflows(page)


def typescript_errors(folder, program):
    (folder / "use.mts").write_text(program)
    options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
    return output_of(TOOLS / ".bin" / "tsc", *options, "use.mts", folder=folder)
