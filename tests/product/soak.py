"""Eight threads call, fork, copy and reload while another process rebuilds the folder. It needs no torch.

Arguments: the folder, the seconds, and a .npz of an input and each answer that a build may give. Prints its counts.
"""

import copy
import gc
import json
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

import rushlight

folder, seconds, (x, *answers) = sys.argv[1], float(sys.argv[2]), np.load(sys.argv[3]).values()


def answer_of(library):
    """Which build answered. A mixture of two gives neither's bits."""
    y = library(x)
    (which,) = [number for number, each in enumerate(answers) if np.array_equal(y, each)]
    return which


def opened(choice):
    library = rushlight.load(folder, threads=choice.choice([1, 2]), mapped=choice.random() < 0.3)
    return library, answer_of(library)


def work(shared, seed, deadline):
    choice, counts = random.Random(seed), Counter()
    while time.monotonic() < deadline:
        action = choice.choices(["call", "reload", "copy", "fork"], [20, 4, 1, 1])[0]
        library, which = shared[place := choice.randrange(len(shared))]
        if action == "reload":
            shared[place] = library, which = opened(choice)
            counts[f"build {which}"] += 1
        elif action == "fork" and not (child := os.fork()):
            signal.alarm(120)
            status = 1
            try:
                opened(choice)
                status = answer_of(library) != which
            finally:
                os._exit(status)
        assert action != "fork" or os.waitpid(child, 0)[1] == 0
        assert answer_of(copy.copy(library) if action == "copy" else library) == which
        counts[action] += 1
    return counts


def soak(seconds):
    shared, deadline = [opened(random.Random(seed)) for seed in range(3)], time.monotonic() + seconds
    with ThreadPoolExecutor(8) as threads:
        return sum(threads.map(lambda seed: work(shared, seed, deadline), range(8)), Counter())


def held():
    gc.collect()
    time.sleep(0.1)  # A thread that was joined is listed for a moment longer.
    process = psutil.Process()
    files = [each for each in process.memory_maps(grouped=False) if "model" in each.path]
    return {"descriptors": process.num_fds(), "threads": process.num_threads(), "mappings": len(files)}


if __name__ == "__main__":
    soak(seconds / 4)
    before, memory = held(), psutil.Process().memory_info().rss
    counts = soak(seconds * 3 / 4)
    assert held() == before, (held(), before)
    print(json.dumps({**counts, "grew by": psutil.Process().memory_info().rss - memory}))
