"""Has the same conversation with the C program and with transformers, and compares their tokens and speed."""

import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from compile_chat import FOLDER, pretrained
from transformers import PreTrainedModel, PreTrainedTokenizerBase

QUESTIONS = ["Why is the sky blue?", "That's neat! Tell me a story about it in 50 words."]
LONGEST_ANSWER = 200  # as in chat.c


@dataclass(frozen=True)
class Conversation:
    tokens: list[int]
    speeds: list[float]  # tokens a second, for each answer


def in_c(folder: Path, questions: list[str]) -> Conversation:
    lines = "".join(f"{each}\n" for each in questions).encode()
    done = subprocess.run(["./chat", "tokens.txt"], cwd=folder, input=lines, stderr=subprocess.PIPE, check=True)
    speeds = re.findall(rb"(\S+) a second", done.stderr)
    return Conversation([*map(int, (folder / "tokens.txt").read_text().split())], [*map(float, speeds)])


def in_transformers(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, questions: list[str]) -> Conversation:
    """As in the C program, an answer's time starts once the question has been read."""
    tokens, speeds, end = [], [], tokenizer.eos_token_id
    for question in questions:
        turn = [{"role": "user", "content": question}]
        text = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        tokens += tokenizer.encode(text[text.index(tokenizer.eos_token) :] if tokens else text)
        clock = Clock()
        options = {"do_sample": False, "max_new_tokens": LONGEST_ANSWER, "eos_token_id": end, "streamer": clock}
        tokens = model.generate(torch.tensor([tokens]), **options)[0].tolist()
        tokens = tokens[:-1] if tokens[-1] == end else tokens
        speeds.append((len(clock.times) - 2) / (clock.times[-1] - clock.times[1]))
    return Conversation(tokens, speeds)


class Clock:
    """Notes when `generate` hands over the prompt, and then each token."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.times.append(time.process_time())

    def end(self) -> None:
        pass


if __name__ == "__main__":
    torch.set_num_threads(1)
    ours, theirs = in_c(FOLDER, QUESTIONS), in_transformers(*pretrained(), QUESTIONS)
    for name, each in {"rushlight": ours, "transformers": theirs}.items():
        print(f"{name:<13}{len(each.tokens)} tokens;", " and ".join(f"{s:.1f}" for s in each.speeds), "a second")
    print("The tokens are the same." if ours.tokens == theirs.tokens else "The tokens differ.")
    sys.exit(ours.tokens != theirs.tokens)
