"""Races SmolLM2 with llama.cpp, and Whisper with whisper.cpp. docs/performance.md has the method.

    python benchmarks/ggml.py llama CHECKOUT
    python benchmarks/ggml.py whisper CHECKOUT

A checkout has been built with CMake in its folder `build`, for this machine.
"""

import json
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import language
import numpy as np
from huggingface_hub import snapshot_download
from timing import print_table, speedup
from transformers import WhisperFeatureExtractor

import rushlight
from rushlight.loader.folder import read_manifest
from rushlight.loader.library import Library
from rushlight.loader.tasks.files import read_sound
from rushlight.report.profile import timed

OUT = Path("build/ggml")
ROUNDS, THREADS, DEPTHS, PROMPT, ANSWER = 5, (1, 2), (0, 900), 128, 32
WHISPER = "openai/whisper-tiny"


def call(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True)


def once(path: Path, make: Callable[[Path], object]) -> Path:
    """Remove build/ggml to have everything made again."""
    if not path.exists():
        make(path)
    return path


def repository(name: str) -> str:
    return snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*")


def our_seconds(library: Library, tokens: list[int], depth: int) -> tuple[float, float]:
    """For each token of a prompt, and of an answer, after `depth` others."""
    before = tokens[:depth]
    list(library.generate([*before, 0], max_tokens=1))
    prompts = [timed(partial(list, library.generate([*before, *tokens[at:][:PROMPT]], max_tokens=1))) for at in (1, 2)]
    ends = [time.perf_counter() for _ in library.generate(tokens[: depth + 2], max_tokens=ANSWER + 1)]
    return statistics.mean(prompts) / PROMPT, statistics.mean(later - earlier for earlier, later in pairwise(ends))


def their_seconds(checkout: Path, model: Path, threads: int, depth: int) -> tuple[float, float]:
    options = ["-m", model, "-t", threads, "-d", depth, "-p", PROMPT, "-n", ANSWER, "-r", 2, "-o", "json"]
    prompt, answer = json.loads(call(checkout / "build/bin/llama-bench", *options).stdout)
    return 1 / prompt["avg_ts"], 1 / answer["avg_ts"]


def seconds_a_byte(weights: Path, threads: int) -> float:
    """To read the mapped file, and do nothing else."""
    parts = np.array_split(np.memmap(weights, np.int32, "r"), threads)
    with ThreadPoolExecutor(threads) as pool:
        seconds = statistics.median(timed(lambda: list(pool.map(np.max, parts))) for _ in range(ANSWER))
    return seconds / weights.stat().st_size


def llama_rows(checkout: Path) -> Iterator[list[str]]:
    convert = partial(call, sys.executable, checkout / "convert_hf_to_gguf.py", "--outtype", "f32")
    whole = once(OUT / "smollm2.gguf", lambda path: convert(repository(language.NAME), "--outfile", path))
    for kind, scheme in {"int8": "Q8_0", "int4, calibrated": "Q4_0"}.items():
        theirs = once(
            OUT / f"{scheme}.gguf", lambda path: call(checkout / "build/bin/llama-quantize", whole, path, path.stem)
        )
        ours = once(OUT / f"smollm2-{kind[:4]}", partial(language.build, kind))
        for threads, depth in product(THREADS, DEPTHS):
            library, manifest = rushlight.load(ours, threads), read_manifest(ours)
            tokens = library.tokenize(language.MANUAL)
            rounds = [
                (
                    *our_seconds(library, tokens, depth),
                    seconds_a_byte(ours / "model.weights", threads),
                    *their_seconds(checkout, theirs, threads, depth),
                )
                for _ in range(ROUNDS)
            ]
            prompt, answer, byte, their_prompt, their_answer = zip(*rounds, strict=True)
            touched = manifest["weights_bytes"] + manifest["state_bytes"] * depth // manifest["task"]["context"]
            yield [
                *(f"{kind[:4]} and {scheme}", str(threads), str(depth)),
                *(f"{1 / statistics.median(prompt):,.0f}", f"{speedup(prompt, their_prompt):.2f}x"),
                *(f"{1 / statistics.median(answer):,.0f}", f"{speedup(answer, their_answer):.2f}x"),
                f"{touched * speedup(answer, byte):.0%}",
            ]


def convert_whisper(checkout: Path, path: Path) -> None:
    """The script wants the mel filters where OpenAI's package has them."""
    (assets := OUT / "whisper/assets").mkdir(parents=True, exist_ok=True)
    np.savez(assets / "mel_filters.npz", mel_80=WhisperFeatureExtractor().mel_filters.T.astype(np.float32))
    call(sys.executable, checkout / "models/convert-h5-to-ggml.py", repository(WHISPER), OUT, OUT)
    (OUT / "ggml-model.bin").rename(path)


def whisper_rows(checkout: Path) -> Iterator[list[str]]:
    half, sample = once(OUT / "whisper-f16.bin", partial(convert_whisper, checkout)), checkout / "samples/jfk.wav"
    narrow = once(
        OUT / "whisper-q8_0.bin", lambda path: call(checkout / "build/bin/whisper-quantize", half, path, "q8_0")
    )
    for (mode, theirs), threads in product({None: half, "int8": narrow}.items(), THREADS):
        make = partial(rushlight.build, f"hf:{WHISPER}", None, task="transcribe", quantize=mode)
        library, seconds = rushlight.load(once(OUT / f"whisper-{mode or 'float32'}", make), threads), defaultdict(list)
        run = partial(library.transcribe, read_sound(sample), language="en")
        greedy = ["-m", theirs, "-f", sample, "-t", threads, "-l", "en", "-bs", 1, "-bo", 1, "-nf", "-nt"]
        text = run()
        for _ in range(ROUNDS):
            seconds["ours"].append(timed(run))
            done = call(checkout / "build/bin/whisper-cli", *greedy)
            stages = dict(re.findall(r"(\w+) time = +([\d.]+) ms", done.stderr))
            seconds["theirs"].append((float(stages["total"]) - float(stages["load"])) / 1000)
        yield [
            *(f"{mode or 'float32'} and {theirs.stem.partition('-')[2]}", str(threads)),
            *(f"{statistics.median(seconds['ours']):.3f} s", f"{speedup(seconds['ours'], seconds['theirs']):.2f}x"),
            "yes" if re.findall(r"\w+", text) == re.findall(r"\w+", done.stdout) else "no",
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    OUT.mkdir(parents=True, exist_ok=True)
    peer, checkout = sys.argv[1], Path(sys.argv[2])
    if peer == "llama":
        titles = ["SmolLM2", "Threads", "Depth", "Prompt", "vs llama.cpp", "Answer", "vs llama.cpp", "Of bandwidth"]
        print_table(titles, llama_rows(checkout))
    else:
        print_table(["Whisper tiny", "Threads", "Time", "vs whisper.cpp", "Same words"], whisper_rows(checkout))
