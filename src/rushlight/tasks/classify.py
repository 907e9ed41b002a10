"""The task classify for text, and the labels that it shares with images."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from rushlight import accuracy, c_source
from rushlight.loader.library import Library
from rushlight.tasks.agreement import require_close
from rushlight.tasks.repository import context_of, model_of, tokenizer_of
from rushlight.tasks.samples import PROSE
from rushlight.tasks.sequences import OneSequence, encoded, example_of, sequence_task, special_count
from rushlight.tasks.sources import Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.tokenizer.check import check_tokenizer

_SCORINGS = c_source.enumeration("tasks/c/labels.h", "rl_scoring")

Labels = list[tuple[str, float]]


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


def compare_labels(config: Any, answers: Sequence[tuple[Labels, Tensor, Tensor]], is_quantized: bool) -> str:
    """Each answer comes with the logits of the library's own entry for transformers' inputs, and with transformers'."""
    score = {"as_logit": nn.Identity(), "by_sigmoid": nn.Sigmoid(), "by_softmax": nn.Softmax(0)}[_scoring(config)]
    worst = 0.0
    for labels, own, exact in answers:
        order = own.argsort(descending=True, stable=True)
        scores = [each for _, each in labels]
        require_close(scores, score(own)[order], "the model's own input")
        if not is_quantized:
            require_close(own, exact, "a label's logit")
        worst = max(worst, accuracy.error(torch.tensor(scores), score(exact)[order]))
    return f"scores are within {worst:.1e} of transformers'" + " in float32" * is_quantized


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
    inputs = example_of(None, context)
    answers = [(library.classify(*inputs), library(*inputs), module(*inputs))] if not tokenizer else []
    if tokenizer:
        check_tokenizer(library, tokenizer)
        for texts in ([PROSE[:90]], ["Who lights the lamp?", PROSE]):
            given = tokenizer(*texts, truncation=True, max_length=context, return_tensors="pt")
            own = library(*encoded(tokenizer, texts, context))
            answers.append((library.classify(texts), own, module.model(**given).logits[0]))
    return compare_labels(module.model.config, answers, is_quantized)
