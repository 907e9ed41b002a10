"""The task embed."""

from functools import partial
from typing import Any

import numpy as np
import torch
from tokenizers import normalizers

from rushlight.capture.hub.tasks import stages_of
from rushlight.errors import Error
from rushlight.loader.library import Library
from rushlight.tasks.agreement import require_close
from rushlight.tasks.pooling import Truncate, later_stages
from rushlight.tasks.repository import context_of, model_of, settings_of, tokenizer_of
from rushlight.tasks.samples import PROSE
from rushlight.tasks.sequences import OneSequence, encoded, example_of, sequence_task, special_count
from rushlight.tasks.sources import Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.tokenizer.check import check_tokenizer

# Those of sentence_bert_config.json that are applied or change no embedding, and the only values that others may have.
_KNOWN = {"max_seq_length", "do_lower_case", "unpad_inputs", "tokenizer_args", "processor_kwargs"}
_TOKENIZER_OPTIONS = {"truncation_side", "padding_side", "model_max_length", "do_lower_case", "add_prefix_space"}
_USUAL = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}


def _transformer_settings(request: Request) -> dict[str, Any]:
    settings = settings_of(request, "sentence_bert_config.json")
    others = [key for key, each in settings.items() if each and key not in _KNOWN and each != _USUAL.get(key)]
    for key in ("tokenizer_args", "processor_kwargs"):
        others += [f"{key}.{option}" for option in settings.get(key) or () if option not in _TOKENIZER_OPTIONS]
    if others:
        raise Error(
            f"hf:{request.name} sets {', '.join(others)} in sentence_bert_config.json, which the task embed lacks"
        )
    return settings


def embed(request: Request) -> Task:
    is_encoder_of_two = "EncoderModel" in str(settings_of(request, "config.json").get("architectures"))
    model = model_of(request, None if is_encoder_of_two else "AutoModel")
    if model.main_input_name != "input_ids" or hasattr(model, "get_text_features") or hasattr(model, "decoder"):
        raise Error(
            f"the task embed is for models that encode text alone, and hf:{request.name} is a {type(model).__name__}"
        )
    settings = _transformer_settings(request)
    tokenizer = tokenizer_of(request, **settings.get("tokenizer_args") or settings.get("processor_kwargs") or {})
    general = settings_of(request, "config_sentence_transformers.json")
    prompt = (general.get("prompts") or {}).get(general.get("default_prompt_name"), "")
    if settings.get("do_lower_case") and (backend := getattr(tokenizer, "backend_tokenizer", None)):
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [backend.normalizer])])
    stated = settings.get("max_seq_length") or getattr(tokenizer, "model_max_length", None)
    context = context_of(request, model, stated, special_count(tokenizer, is_pair=True) + 1)
    head = later_stages(request, stages_of(request.name), bool(prompt))
    if general.get("truncate_dim"):
        head.append(Truncate(general["truncate_dim"]))
    module = OneSequence(model, tokenizer, head).eval()
    (width,) = module(*example_of(tokenizer, context)).shape

    summary = f"{width} numbers for up to {context:,} tokens"
    sources = Sources("embed", {"task": "embed", "summary": summary, "context": context, "width": width})
    sources.constants["PROMPT"] = sources.tables.text(prompt) if prompt else 0
    check = partial(_check, module, tokenizer if request.has_tokenizer else None, context, prompt)
    return sequence_task(request, module, tokenizer, sources, lambda line: [prompt + line], check, prompt)


@torch.no_grad()
def _check(module: OneSequence, tokenizer: Any, context: int, prompt: str, library: Library, is_quantized: bool) -> str:
    """The library's own entry shows that the right ids reach it, however much quantizing moves the answer."""
    questions: list[tuple[Any, Any]] = [(example_of(None, context)[0].numpy(), example_of(None, context))]
    if tokenizer:
        check_tokenizer(library, tokenizer)
        questions = [(text, encoded(tokenizer, [prompt + text], context)) for text in ("Où est la gare?", PROSE)]
    found, exact = library.embed([text for text, _ in questions]), np.stack([module(*each) for _, each in questions])
    require_close(found, np.stack([library(*each) for _, each in questions]), "the model's own input")
    if not is_quantized:
        return f"embeddings are within {require_close(found, exact, 'an embedding'):.1e} of transformers'"
    cosine = torch.cosine_similarity(torch.from_numpy(found), torch.from_numpy(exact)).min()
    return f"embeddings have a cosine of {cosine:.4f} with transformers' in float32"
