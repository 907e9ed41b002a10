"""Opens a built folder's page in Chromium, and checks a program against its TypeScript declarations."""

import os
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from tempfile import TemporaryDirectory
from threading import Thread

from checks import require
from product.support import output_of

FLAGS = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
USER = """<script type="module">
  const shown = document.querySelector("#result");
  const settled = async () => {
    do await new Promise((resolve) => setTimeout(resolve, 50));
    while (shown.textContent.startsWith("Loading") || document.querySelector("[inert]"));
  };
  const type = (text) => ((document.querySelector("#text").value = text), document.querySelector("button").click());
  const drop = async (name) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([await (await fetch(name)).blob()], name));
    document.querySelector("#drop").dispatchEvent(new DragEvent("drop", { dataTransfer }));
  };
  await settled();
  await %s;
  await settled();
  await fetch("/", { method: "POST", body: shown.textContent });
</script>"""


def shown_in_browser(folder, action="null"):
    """The result on example.html, after an action such as `type("a text")` or `drop("a.png")`."""
    (folder / "used.html").write_text((folder / "example.html").read_text() + USER % action)
    results = Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            results.put(self.rfile.read(int(self.headers["Content-Length"])).decode())

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server,
        TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        flags = [*FLAGS.split(), "--disable-sync", f"--user-data-dir={profile}", *["--no-sandbox"] * (not os.geteuid())]
        with subprocess.Popen([require("chromium"), *flags, f"http://127.0.0.1:{server.server_port}/used.html"]) as run:
            try:
                return results.get(timeout=120)
            finally:
                run.terminate()
                server.shutdown()


def typescript_errors(folder, program):
    (folder / "use.mts").write_text(program)
    compiler = Path(__file__).parents[2] / "benchmarks" / "web" / "node_modules" / ".bin" / "tsc"
    options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
    return output_of(compiler, *options, "use.mts", folder=folder)
