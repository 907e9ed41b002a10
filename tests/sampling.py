"""Keeps `make test` short: of the cases that are marked `long`, it runs a seeded sample."""

from collections import defaultdict
from random import Random


def pytest_collection_modifyitems(config, items):
    if config.getoption("--long"):
        return
    suites, left_out = defaultdict(list), set()
    for item in items:
        if mark := item.get_closest_marker("long"):
            suites[item.originalname, mark.kwargs.get("keep", 0)].append(item)
    for (name, keep), cases in suites.items():
        left_out.update(Random(name).sample(cases, max(len(cases) - keep, 0)))
    config.hook.pytest_deselected(items=[each for each in items if each in left_out])
    items[:] = [each for each in items if each not in left_out]
