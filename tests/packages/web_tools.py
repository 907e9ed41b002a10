"""Runs npm, the bundlers of benchmarks/web, and Chromium."""

import json
import re
import subprocess
from contextlib import contextmanager
from threading import Timer

from checks import require
from product.support import output_of
from targets.browser import TOOLS, opened, served


def install(folder, *tarballs):
    (folder / "package.json").write_text('{ "type": "module" }')
    options = ["--offline", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={folder / '.npm'}"]
    output_of(require("npm"), "install", *options, *tarballs, folder=folder)
    return folder


def tool(name, *arguments, folder):
    return output_of(TOOLS / ".bin" / name, *arguments, folder=folder)


def answer_in(text):
    """A program prints its answer as ANSWER and then JSON."""
    found = re.search(r"ANSWER (\{.*\})", text)
    assert found, text
    return json.loads(found[1])


@contextmanager
def lines_of(command, folder=None):
    """What a process prints, as it runs. It is stopped at the end of the block, or after two minutes."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        (timer := Timer(120, process.kill)).start()
        try:
            yield process.stdout
        finally:
            timer.cancel()
            process.terminate()


def answer_in_browser(url):
    with opened("about:blank", may_log=True) as page:
        with page.expect_console_message(lambda message: "ANSWER" in message.text) as printed:
            page.goto(url)
        return answer_in(printed.value.text)


def answer_of_page(folder):
    with served(folder) as url:
        return answer_in_browser(url)
