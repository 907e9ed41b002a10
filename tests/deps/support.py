"""What the tests of the dependency graph share."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import yaml
import ziglang
from product.support import output_of

PROJECT = Path(__file__).parent / "project"
IS_LONG = "SOUNDNESS" in os.environ  # `make soundness` sets it

# A runtime in C with a registry of its own, which compiles in a blink.
REGISTRY = """
typedef int kernel(int);
void enroll(const char *name, kernel *function);
int perform(const char *name, int x);
"""
PATTERNS = ("--register-pattern", "^enroll$", "--invoke-pattern", "^perform$")
TINY = (
    REGISTRY
    + """
int twice(int x) { return perform("math::add", x); }
int four_times(int x) { return perform("math::twice", x); }
int boot(void) { return perform("math::zero", 0); }
void start(void) {
    enroll("math::twice", twice);
    enroll("math::four_times", four_times);
}
"""
)
TINY_EDGES = {"math::twice": {"math::add"}, "math::four_times": {"math::twice"}}


def zig(tool, *arguments, target="x86_64-linux-gnu"):
    flags = [f"--target={target}", "-fPIC", "-w", "-c"] if tool == "clang" else []
    output_of(Path(ziglang.__file__).parent / "zig", tool, *flags, *arguments)


def link(library, *sources, flags=(), compile_flags=(), target="x86_64-linux-gnu"):
    for source in sources:
        zig("clang", "-O2", *compile_flags, source, "-o", source.with_suffix(".o"), target=target)
    zig("ld.lld", "-shared", "--eh-frame-hdr", *flags, *(source.with_suffix(".o") for source in sources), "-o", library)
    return library


def apart(function, *arguments):
    """Calls it in another process, since importing OpInfo changes PyTorch's global settings."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def depends_in(path):
    """Each entry's edges, read as PyTorch's build reads them."""
    entries = yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)
    return {entry["name"]: {edge["name"] for edge in entry.get("depends", [])} for entry in entries}


def without_leaves(graph):
    return {name: edges for name, edges in graph.items() if edges}


def graph_of(cli, folder, *arguments):
    outcome = cli("deps", *arguments, "-o", folder / "graph.yaml")
    assert outcome.status == 0, outcome.err
    return depends_in(folder / "graph.yaml")
