"""What embed and classify share: a model that reads one sequence of ids, of any length up to the context."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from rushlight.check.trials import TaskCheck, Trial
from rushlight.errors import Error
from rushlight.tasks.samples import PROSE, lines_in
from rushlight.tasks.sources import Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.text import add_tokenizer

_EXAMPLE_TOKENS = 32
TEXT_FUNCTIONS = ("embed", "classify", "generate", "chat", "text")  # and the type that they take


class OneSequence(nn.Module):
    """`head` turns the model's first output, for this sequence, into the result."""

    def __init__(self, model: Any, tokenizer: Any, head: nn.Module) -> None:
        super().__init__()
        self.model, self.head = model, head
        accepted = inspect.signature(model.forward).parameters
        self.has_types = "token_type_ids" in accepted and "token_type_ids" in getattr(
            tokenizer, "model_input_names", accepted
        )
        self.options = {"use_cache": False} if "use_cache" in accepted else {}

    def forward(self, ids: Tensor, types: Tensor) -> Tensor:
        typed = {"token_type_ids": types[None].long()} if self.has_types else {}
        result: Tensor = self.head(self.model(input_ids=ids[None].long(), **typed, **self.options)[0][0])
        return result


def special_count(tokenizer: Any, is_pair: bool = False) -> int:
    return int(tokenizer.num_special_tokens_to_add(is_pair)) if tokenizer else 0


def encoded(tokenizer: Any, texts: Sequence[str], context: int) -> tuple[Tensor, Tensor]:
    """The ids and types of a text or a pair."""
    found = tokenizer(*texts, truncation=True, max_length=context, return_token_type_ids=True)
    return torch.tensor(found["input_ids"], dtype=torch.int32), torch.tensor(found["token_type_ids"], dtype=torch.int32)


def example_of(tokenizer: Any, context: int) -> tuple[Tensor, Tensor]:
    count = min(context, _EXAMPLE_TOKENS)
    if tokenizer:
        return encoded(tokenizer, [PROSE], count)
    return torch.arange(count, dtype=torch.int32) % 7 + 3, torch.zeros(count, dtype=torch.int32)


def require_tokenizer(tokenizer: Any) -> None:
    if not tokenizer:
        raise Error("calibrating on text needs the repository's tokenizer, and it has none")


def sequence_task(
    request: Request,
    module: OneSequence,
    tokenizer: Any,
    sources: Sources,
    texts_of_line: Callable[[str], Sequence[str]],
    check: Callable[[Any, bool], str],
    prompt: str = "",
) -> Task:
    context = sources.description["context"]
    if request.has_tokenizer:
        add_tokenizer(sources, tokenizer, context, request.is_compact, len(prompt.encode()))
    sources.buffers |= {"IDS": 4 * context, "TYPES": 4 * context}
    sources.headers.append(f"{sources.kind}.h")
    sources.declare("sequence.h", without=() if request.has_tokenizer else TEXT_FUNCTIONS)
    sources.declare(f"{sources.kind}.h", without=() if request.has_tokenizer else TEXT_FUNCTIONS)

    def calibration(source: Any) -> dict[str, Iterable[Any]]:
        require_tokenizer(tokenizer)
        return {"forward": [encoded(tokenizer, texts_of_line(line), context) for line in lines_in(source)]}

    def trial(count: int) -> Trial:
        """A head may look for a special token, which ids that are only cut or repeated would lack."""
        text = PROSE * (count // _EXAMPLE_TOKENS + 1) if count > special_count(tokenizer) else ""
        return Trial("forward", encoded(tokenizer, [text], count), f"on a text of {count:,} tokens")

    def task(fewest: int, otherwise: Callable[[], Task] | None = None) -> Task:
        shapes = {"forward": [{0: Dim("count", min=fewest, max=context)}] * 2}
        entries = {"forward": example_of(tokenizer, context)}
        checks = TaskCheck([*map(trial, (fewest, len(entries["forward"][0]), context))] if tokenizer else (), check)
        return Task(module, entries, shapes, sources.extension(), checks, calibration, (), otherwise)

    # Some models take another path on an empty text, which then gets a status.
    fewest = max(special_count(tokenizer), 1)
    return task(fewest, partial(task, fewest + 1) if fewest + 1 < context else None)
