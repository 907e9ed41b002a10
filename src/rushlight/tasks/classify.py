"""The task classify for text, and the labels that it shares with images."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from rushlight import accuracy, c_source
from rushlight.errors import Error, quietly
from rushlight.loader.library import Library
from rushlight.tasks.agreement import require_close
from rushlight.tasks.repository import context_of, model_of, tokenizer_of
from rushlight.tasks.samples import PROSE
from rushlight.tasks.sequences import OneSequence, encoded, example_of, sequence_task, special_count
from rushlight.tasks.sources import Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.tokenizer.check import check_tokenizer

_SCORINGS = c_source.enumeration("tasks/c/labels.h", "rl_scoring")


def _scoring(config: Any) -> str:
    """As transformers' pipelines choose."""
    if config.problem_type == "regression":
        return "as_logit"
    return (
        "by_sigmoid" if config.problem_type == "multi_label_classification" or config.num_labels == 1 else "by_softmax"
    )


def with_labels(kind: str, config: Any, summary: str, **described: object) -> Sources:
    names = [str(config.id2label.get(index, index)) for index in range(config.num_labels)]
    summary = f"{len(names):,} label{'s' * (len(names) > 1)} for {summary}"
    sources = Sources(kind, {"task": "classify", "summary": summary, "labels": names, **described})
    sources.constants["LABEL_NAMES"] = sources.tables.words([*map(sources.tables.text, names)])
    sources.constants["SCORING"] = _SCORINGS[_scoring(config)]
    sources.buffers["LOGITS"] = 4 * len(names)
    sources.need_scratch(8 * len(names))
    sources.declare("labels.h", count=len(names))
    return sources


class Answer(NamedTuple):
    labels: list[tuple[str, float]]
    own_logits: Tensor  # of the library's entry, on the inputs that transformers prepares
    pipeline: Callable[..., Any] | None  # on the same question


def compare_labels(config: Any, answers: Sequence[Answer], is_quantized: bool) -> str:
    """The library's own entry shows that the right input reaches it, however much quantizing moves the answer."""
    score = {"as_logit": nn.Identity(), "by_sigmoid": nn.Sigmoid(), "by_softmax": nn.Softmax(0)}[_scoring(config)]
    errors = []
    for labels, logits, pipeline in answers:
        require_close([each for _, each in labels], score(logits).sort(descending=True).values, "the model's own input")
        if pipeline:
            with quietly():
                expected = sorted((each["label"], each["score"]) for each in pipeline(top_k=len(labels)))
            (names, scores), (their_names, their_scores) = (
                zip(*sorted(labels), strict=True),
                zip(*expected, strict=True),
            )
            if names != their_names:
                raise Error("the task's labels are not those of transformers' pipeline")
            # A score moves by as much of itself as its logit moves in all.
            limit = math.inf if is_quantized else accuracy.LIMIT * max(float(logits.abs().max()), 1)
            errors.append(require_close(scores, their_scores, "a score", limit))
    if not errors:
        return "there is no tokenizer, so only the model was compared"
    return f"scores are within {max(errors):.1e} of transformers'" + (" in float32" if is_quantized else "")


def classify_text(request: Request) -> Task:
    model, tokenizer = model_of(request), tokenizer_of(request)
    context = context_of(
        request, model, getattr(tokenizer, "model_max_length", None), special_count(tokenizer, True) + 2
    )
    module = OneSequence(model, tokenizer, nn.Identity()).eval()
    sources = with_labels(
        "classify_text", model.config, f"a text or a pair of up to {context:,} tokens", context=context
    )
    sources.constants["KEEPS_EMPTY_SECOND"] = bool(
        tokenizer and tokenizer("a", "")["input_ids"] != tokenizer("a")["input_ids"]
    )
    check = partial(_check, module, tokenizer if request.has_tokenizer else None, context)
    return sequence_task(request, module, tokenizer, sources, lambda line: line.split("\t", 1), check)


@torch.no_grad()
def _check(module: OneSequence, tokenizer: Any, context: int, library: Library, is_quantized: bool) -> str:
    if not tokenizer:
        inputs = example_of(None, context)
        return compare_labels(
            module.model.config, [Answer(library.classify(*inputs), library(*inputs), None)], is_quantized
        )
    check_tokenizer(library, tokenizer)
    pipeline = transformers.TextClassificationPipeline(model=module.model, tokenizer=tokenizer, device="cpu")
    answers = []
    for texts in ([PROSE[:90]], ["Who lights the lamp?", PROSE]):
        question = dict(zip(("text", "text_pair"), texts, strict=False))
        theirs = partial(pipeline, question, truncation=True, max_length=context)
        answers.append(Answer(library.classify(texts), library(*encoded(tokenizer, texts, context)), theirs))
    return compare_labels(module.model.config, answers, is_quantized)
