"""Runs npm, the bundlers of benchmarks/web, and Chromium."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread, Timer

from checks import require
from product.support import output_of

TOOLS = Path(__file__).parents[2] / "benchmarks" / "web" / "node_modules"
CHROMIUM = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
CHROMIUM += " --disable-component-update --enable-logging=stderr"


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
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [
            *CHROMIUM.split(),
            f"--user-data-dir={profile}",
            "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE 127.*",
        ]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and not os.geteuid())
        with lines_of([require("chromium"), *flags, url]) as lines:
            return answer_in(next((line for line in lines if "ANSWER" in line or "Uncaught" in line), "no answer"))


def answer_of_page(folder):
    """Serves the folder, and opens its index.html."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            return answer_in_browser(f"http://127.0.0.1:{server.server_port}/")
        finally:
            server.shutdown()
