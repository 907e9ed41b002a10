"""Compares compiled code with eager PyTorch over the OpInfo database. A run goes on from where the last one stopped."""

import argparse
import gc
import sys
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random

import torch

from conformance.records import Records
from conformance.samples import choose, entries
from conformance.verdicts import OUTCOMES, Verdict, judge
from conformance.workers import in_workers

DTYPES = ("float32", "int64", "bool")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("names", nargs="*", help="entries to run again, or patterns such as 'linalg.*'")
    parser.add_argument("--dtype", action="append", help=f"may be repeated; by default {', '.join(DTYPES)}")
    parser.add_argument("--failing", action="store_true", help="keep the passes of earlier code, and run the rest")
    parser.add_argument("--slice", type=int, help="run only this many entries of each dtype")
    parser.add_argument("--samples", type=int, default=5, help="the most samples of one entry")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples and the slice")
    parser.add_argument("--folder", type=Path, default=Path("build/conformance"), help="where verdicts are kept")
    parser.add_argument("--jobs", type=int, default=1, help="entries to build at once")
    return parser.parse_args()


def run(dtype_name: str, options: argparse.Namespace) -> dict[str, Verdict]:
    dtype = getattr(torch, dtype_name)
    known = entries(dtype)
    records = Records(options.folder / f"{dtype_name}-{options.samples}-samples-seed-{options.seed}.jsonl")
    chosen = [name for name in known if any(fnmatchcase(name, pattern) for pattern in options.names or ["*"])]
    if options.slice:
        chosen = Random(f"{options.seed} {dtype_name}").sample(chosen, min(options.slice, len(chosen)))
    if options.failing:
        done = {name for name, verdict in records.verdicts.items() if verdict.outcome == "pass"}
    else:
        done = set() if options.names else records.current

    def judge_entry(name: str) -> Verdict:
        return judge(choose(known[name], dtype, options.samples, options.seed))

    for name, verdict in in_workers(judge_entry, [name for name in chosen if name not in done], options.jobs):
        records.add(name, verdict)
        print(f"{verdict.outcome:8}{dtype_name} {name}", file=sys.stderr)
    return {name: records.verdicts[name] for name in chosen}


def print_reasons(dtype_name: str, verdicts: Mapping[str, Verdict]) -> None:
    for outcome in OUTCOMES[1:]:
        for name, verdict in verdicts.items():
            if verdict.outcome == outcome:
                print(f"{outcome} {dtype_name} {name}({verdict.sample})\n    {verdict.reason}")


def main() -> int:
    options = parse_options()
    torch.set_num_threads(1)
    # A first build imports and caches much, which every worker then inherits.
    judge(choose(entries(torch.float32)["logsumexp"], torch.float32, 1, 0))
    gc.freeze()

    results = {dtype_name: run(dtype_name, options) for dtype_name in options.dtype or DTYPES}
    if not any(results.values()):
        sys.exit(f"no entry is named {' or '.join(options.names)}")
    for dtype_name, verdicts in results.items():
        print_reasons(dtype_name, verdicts)
    for dtype_name, verdicts in results.items():
        totals = Counter(verdict.outcome for verdict in verdicts.values())
        print(f"{dtype_name}: {len(verdicts)} entries, {', '.join(f'{totals[each]} {each}' for each in OUTCOMES)}")
    return any(each.outcome in ("wrong", "crash") for verdicts in results.values() for each in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
