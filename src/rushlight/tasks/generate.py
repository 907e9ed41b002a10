"""The task generate."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.export import Dim

from rushlight.capture.hub.inputs import most_positions
from rushlight.check.trials import EntryCall, TaskCheck, Trial
from rushlight.errors import Error, Note, quietly
from rushlight.loader.library import Library
from rushlight.loader.tasks.methods import greedy_tokens
from rushlight.tasks.agreement import Answers, Ties
from rushlight.tasks.chat import add_chat, chat_moves
from rushlight.tasks.decoders import DecoderOnly, EncoderDecoder, extent
from rushlight.tasks.generation_settings import check_settings, id_in, ids_in
from rushlight.tasks.repository import context_of, model_of, tokenizer_of
from rushlight.tasks.samples import PROSE, lines_in, texts_in
from rushlight.tasks.sequences import TEXT_FUNCTIONS, encoded, example_of, require_tokenizer
from rushlight.tasks.sources import SESSION_BYTES, Sources
from rushlight.tasks.task import Request, Task
from rushlight.tasks.text import add_tokenizer
from rushlight.tasks.tokenizer.check import check_tokenizer

_USUAL_CONTEXT, _USUAL_ANSWER = 2048, 256  # tokens
_USUAL_TOP_K = 50  # transformers' own
_CHUNK = 128  # tokens of a prompt in one call, which is enough for products to run at full speed
_CALIBRATION_WINDOW = 512
_CHECKED_TOKENS = 8
_SETTINGS = (
    *("eos_token_id", "decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id", "bad_words_ids"),
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "no_repeat_ngram_size", "repetition_penalty"),
    *("suppress_tokens", "begin_suppress_tokens", "temperature", "top_k", "top_p", "min_p"),
)


def generate(request: Request) -> Task:
    model, tokenizer = model_of(request), tokenizer_of(request)
    if model.main_input_name != "input_ids" or not model.can_generate():
        raise Error(
            f"the task generate is for models that read text, and hf:{request.name} is a {type(model).__name__}"
        )
    check_settings(request.name, model.generation_config, _SETTINGS)
    stated = getattr(tokenizer, "model_max_length", None) if model.config.is_encoder_decoder else None
    context = context_of(request, model, min(stated or _USUAL_CONTEXT, _USUAL_CONTEXT), fewest=3)
    return _Generation(request, model, tokenizer, context).task()


@dataclass(frozen=True)
class _Generation:
    request: Request
    model: Any
    tokenizer: Any
    context: int

    @property
    def chunk(self) -> int:
        return 1 if self.model.config.is_encoder_decoder else min(_CHUNK, max(self.context // 4, 2))

    @property
    def example(self) -> Tensor:
        return example_of(self.tokenizer, self.context)[0]

    def task(self) -> Task:
        return self._with_encoder() if self.model.config.is_encoder_decoder else self._decoder_only()

    def _decoder_only(self) -> Task:
        """Each size has its own range, so the cache has room for a whole chunk after the last position."""
        module, context = DecoderOnly(self.model, self.context - 1 + self.chunk).eval(), self.context
        ids = self.example[: self.chunk]
        first, second = EntryCall("decode", (ids, extent(1))), (ids[-1:], extent(len(ids) + 1))
        trials = [
            Trial("decode", second, "on a token after a prompt", earlier=[first]),
            Trial("decode", (ids[-2:], extent(context - 1)), "at the end of the context"),
        ]
        sources = self._sources(len(module.decode(ids, extent(1))), self.model.generation_config.bos_token_id)
        shapes = {"decode": [{0: Dim("count", max=self.chunk)}, {0: Dim("seen", max=context)}]}
        positions = most_positions(self.model, self.model.config) or 0
        shorter = positions - self.chunk + 1  # for a model that slices a table by position
        can_shorten = not self.request.context and 2 <= shorter < context
        module.reset()
        return Task(
            *(module, {"decode": (ids, extent(2))}, shapes, sources.extension(), TaskCheck(trials, self._check)),
            lambda source: {"decode": [*self._chunks(source)]},
            otherwise=replace(self, context=shorter).task if can_shorten else None,
        )

    def _with_encoder(self) -> Task:
        source, config, context = self.example, self.model.generation_config, self.context
        module = EncoderDecoder(self.model, context, source, context).eval()
        start = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        first, rows = torch.tensor([start], dtype=torch.int32), extent(len(source))
        calls = [EntryCall("encode", (source,)), EntryCall("decode", (first, extent(1), rows))]
        longest = EntryCall("encode", (source.repeat(context)[:context],))
        trials = [
            Trial("decode", (source[:1], extent(2), rows), "on the second token of an answer", earlier=calls),
            Trial("decode", (first, extent(context), extent(context)), "at the end of the context", earlier=[longest]),
        ]
        sources = self._sources(len(module.decode(*calls[1].inputs)), start)
        count, seen = Dim("count", max=context), Dim("seen", max=context)
        shapes = {"encode": [{0: count}], "decode": [None, {0: seen}, {0: count}]}
        module.reset()

        def calibration(data: Any) -> dict[str, Any]:
            require_tokenizer(self.tokenizer)
            return {"encode": [encoded(self.tokenizer, [each], context)[0] for each in lines_in(data)]}

        entries = {"encode": (source,), "decode": (first, extent(2), rows)}
        return Task(module, entries, shapes, sources.extension(), TaskCheck(trials, self._check), calibration)

    def _chunks(self, source: Any) -> Iterator[tuple[Tensor, Tensor]]:
        require_tokenizer(self.tokenizer)
        for text in filter(str.strip, texts_in(source)):
            ids = torch.tensor(self.tokenizer(text, verbose=False)["input_ids"], dtype=torch.int32)
            for window in ids.split(min(self.context, _CALIBRATION_WINDOW)):
                yield from ((each, extent(at * self.chunk + 1)) for at, each in enumerate(window.split(self.chunk)))

    def _sources(self, scores: int, first_token: int | None) -> Sources:
        config, context, has_encoder = self.model.generation_config, self.context, self.model.config.is_encoder_decoder
        if any(len(each) != 1 for each in config.bad_words_ids or ()):
            raise Error(
                f"hf:{self.request.name} forbids words of several tokens in its generation config, which tasks lack"
            )
        stated_length = config.max_length - 1 if has_encoder and config.max_length else None
        temperature = 1 if config.temperature is None else config.temperature
        defaults = {
            "max_tokens": config.max_new_tokens or stated_length or _USUAL_ANSWER,
            "top_k": _USUAL_TOP_K if config.top_k is None else config.top_k,
            "temperature": float(temperature if config.do_sample else 0),
            "top_p": float(config.top_p or 1),
            "repetition_penalty": float(config.repetition_penalty or 1),
        }
        described = {"context": context, "defaults": defaults, "has_chat": False, "chat_bytes": 0}
        sources = Sources(
            "generate", {"task": "generate", "summary": f"with a context of {context:,} tokens", **described}
        )
        stops, listed = ids_in(config.eos_token_id, scores), sources.tables.listed
        forbidden = [each for (each,) in config.bad_words_ids or () if each not in stops]
        rows = self.model.get_input_embeddings().weight.shape[0]
        sources.constants |= {
            **{"HAS_ENCODER": has_encoder, "HAS_CHAT": 0, "CHUNK": self.chunk, "SCORE_COUNT": scores},
            **{
                "PROMPT_VOCABULARY": rows if has_encoder else min(rows, scores),
                "FIRST_TOKEN": id_in(first_token, scores),
            },
            **{"MIN_LENGTH": config.min_length or 0, "MIN_NEW_TOKENS": config.min_new_tokens or 0},
            "MIN_P_BITS": int(np.float32(config.min_p or 0).view(np.int32)),
            "NO_REPEATED_NGRAM": config.no_repeat_ngram_size or 0,
            "FORCED_FIRST": id_in(config.forced_bos_token_id, scores),
            "FORCED_LAST": id_in(config.forced_eos_token_id, scores),
            "STOP_TOKENS": listed(stops),
            "SUPPRESSED": listed(ids_in([*(config.suppress_tokens or ()), *forbidden], scores)),
            "SUPPRESSED_FIRST": listed(ids_in(config.begin_suppress_tokens, scores)),
        }
        sources.buffers |= {"SESSION": SESSION_BYTES, "HISTORY": 4 * (context + 1), "IDS": 4 * context}
        sources.buffers |= {"SCORES": 4 * scores, "PROMPT_SCORES": 4 * scores * (not has_encoder)}
        sources.need_scratch(max(8 * scores, 4 * (context + 1)))
        if self.request.has_tokenizer:
            self._add_text(sources)
        absent = () if sources.description["has_chat"] else ("chat", "message")
        sources.headers.append("generate.h")
        sources.declare("generate.h", absent if self.request.has_tokenizer else (*TEXT_FUNCTIONS, *absent), **defaults)
        return sources

    def _add_text(self, sources: Sources) -> None:
        tokenizer = self.tokenizer
        sources.buffers["SPELLED"] = add_tokenizer(sources, tokenizer, self.context, self.request.is_compact)
        special = [id for id, token in tokenizer.added_tokens_decoder.items() if token.special]
        sources.constants["SPECIAL_TOKENS"] = sources.tables.listed(special)
        if tokenizer.chat_template and (moves := chat_moves(tokenizer)):
            add_chat(sources, moves)
            sources.description["summary"] += " and a chat template"
            if "strftime_now" in tokenizer.get_chat_template():
                warnings.warn(
                    Note("the chat template asks for the date, and the library will keep today's"), stacklevel=1
                )
        elif tokenizer.chat_template:
            message = "the chat template does more than put text between messages, so the library takes no messages"
            warnings.warn(Note(f"{message}: apply it yourself, and pass its text"), stacklevel=1)

    @torch.no_grad()
    def _check(self, library: Library, is_quantized: bool) -> str:
        answers, tokenizer, room = Answers(is_quantized), self.tokenizer, self.context - _CHECKED_TOKENS
        questions: list[tuple[Any, list[int]]] = [(ids := self.example[: max(room, 1)].tolist(), ids)]
        if self.request.has_tokenizer:
            check_tokenizer(library, tokenizer)
            text = PROSE * 3 if len(tokenizer(PROSE * 3, verbose=False)["input_ids"]) <= room else PROSE[:80]
            messages = [{"role": "user", "content": "Why is the sky blue?"}]
            asked: list[tuple[Any, list[int]]] = [(text, tokenizer(text)["input_ids"])]
            if library.task_description()["has_chat"]:
                asked.append(
                    (messages, tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])
                )
            questions = [each for each in asked if len(each[1]) <= room] or questions
        for question, ids in questions:
            count, ties = min(_CHECKED_TOKENS, self.context - len(ids)), Ties()
            options = {"do_sample": False, "num_beams": 1, "max_new_tokens": count, "logits_processor": [ties]}
            options |= {"use_cache": True, "return_dict_in_generate": False, "num_return_sequences": 1}
            prompt = torch.tensor([ids])
            with quietly():
                (whole,) = self.model.generate(prompt, attention_mask=torch.ones_like(prompt), **options).tolist()
            found = greedy_tokens(library, question, count)
            answers.compare(
                found,
                whole[1 if self.model.config.is_encoder_decoder else len(ids) :],
                ties.clear_choices,
                f"{question!r:.90}",
            )
        return answers.describe("greedy answers")
