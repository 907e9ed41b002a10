"""The methods that a library has for its task."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rushlight.errors import Error, Note, OutOfMemoryError
from rushlight.loader.api import BAD_INDEX, BAD_MEMORY, BAD_SIZE, BAD_VALUE, describe_status
from rushlight.loader.tasks import arguments
from rushlight.loader.tasks.calls import Calls

VERSION = 1  # of a task's description, and of the structs that its functions take
_AT_FULL_CONTEXT = 3
_TRANSCRIBING = np.dtype([("language", "S8"), ("timestamps", "<i4"), ("translates", "<i4"), ("max_tokens", "<u4")])
_REFUSED_CHAT = (
    "the chat template does not take these messages in this order, or rewrites something that one of them holds, "
    "which the library cannot. Apply the template yourself, and pass its text or its ids"
)


class Segment(NamedTuple):
    """A part of a transcript, from `start` to `end` in seconds."""

    start: float
    end: float
    text: str
    language: str


class Piece(NamedTuple):
    """One token of an answer, and the text that it completes."""

    token: int
    text: str


def check_version(task: Mapping[str, Any]) -> None:
    if task.get("version") != VERSION:
        raise Error(f"the library's task has version {task.get('version')}: upgrade rushlight, which reads {VERSION}")


class TaskMethods:
    _context: Any
    _answer: object = None  # stands for the answer that is being generated

    def task_description(self, task: str | None = None) -> dict[str, Any]:
        described: dict[str, Any] | None = self._context.description.get("task")
        if described is None:
            raise Error("the library is a model alone, with no task: build it from hf:NAME with --task")
        check_version(described)
        if task not in (None, described["task"]):
            raise Error(f"the library has the task {described['task']}, and not {task}")
        return described

    @contextmanager
    def _calling(self, function: str, text_bytes: int = 0) -> Iterator[Calls]:
        """A long text gets memory of its own for this call."""
        described = self.task_description()
        if function not in described["functions"]:
            lacks = "chat template" if function == "chat" and "text" in described else "tokenizer"
            raise Error(f"the library has no {lacks}: give it " + ("a text" if lacks != "tokenizer" else "token ids"))
        limits, context = described.get("text"), self._context
        if limits and text_bytes > limits["most"]:
            raise Error(f"a text can have up to {limits['most']:,} bytes, and this has {text_bytes:,}")
        with context.task_calls() as calls:
            plain = calls.call
            try:
                if limits and text_bytes > limits["bytes"]:
                    calls.call = partial(_with_text_memory, calls, plain, limits, text_bytes)
                yield calls
            except MemoryError as error:
                raise OutOfMemoryError(f"out of memory in {function} ({error})") from error
            finally:
                calls.call = plain
                calls.release()

    def tokenize(self, text: str | bytes) -> list[int]:
        """The ids of the text with the tokenizer's special tokens, however many."""
        encoded = arguments.utf8(text)
        with self._calling("tokenize", encoded.size) as calls:
            given, count, needed = calls.place(encoded), calls.reserve(8), encoded.size + 16
            while True:
                ids = calls.reserve(4 * (capacity := needed))
                status = calls.call("tokenize", given, encoded.size, ids, capacity, count)
                if (needed := int(calls.read(count, calls.word)[0])) <= capacity:
                    _check(status)
                    return list(calls.read(ids, np.int32, needed).tolist())

    def detokenize(self, ids: Sequence[int]) -> str:
        """The text of the ids, without the special tokens that `tokenize` puts around it."""
        array = arguments.token_ids(ids)
        with self._calling("detokenize") as calls:
            given, count = (calls.place(array), array.size), calls.reserve(8)
            status = calls.call("detokenize", *given, 0, 0, count)
            if status != BAD_SIZE:  # That only asks for room.
                _check(status)
            text = calls.reserve(capacity := int(calls.read(count, calls.word)[0]) + 1)
            _check(calls.call("detokenize", *given, text, capacity, count))
            return calls.text_at(text, capacity - 1)

    def embed(self, texts: Any) -> NDArray[np.float32]:
        """[texts, width], or [width] for one text that is in no list. A text may also be its token ids."""
        width = self.task_description("embed")["width"]
        if arguments.is_text(texts) or arguments.is_ids(texts):
            return self._embed_one(texts, width)
        if not isinstance(texts, Iterable):
            raise Error(f"embed takes a list of texts, and not {type(texts).__name__}")
        return np.array([self._embed_one(each, width) for each in texts], np.float32).reshape(-1, width)

    def _embed_one(self, text: Any, width: int) -> NDArray[np.float32]:
        is_ids = arguments.is_ids(text)
        given = arguments.token_ids(text) if is_ids else arguments.utf8(text)
        with self._calling(function := "embed_ids" if is_ids else "embed", 0 if is_ids else given.size) as calls:
            result = calls.reserve(4 * width)
            sequence = (calls.place(given), given.size) if is_ids else (_texts(calls, [given]), 1)
            _check(calls.call(function, *sequence, result), self._too_long("the text"))
            return calls.read(result, np.float32, width)

    def classify(self, subject: Any, second: Any = None, logits: bool = False) -> list[tuple[str, float]]:
        """Every label and its score, or its logit, best first. It takes an image, a text, a pair, or ids and types."""
        described = self.task_description("classify")
        if described["kind"] == "classify_image":
            if second is not None:
                raise Error("classify takes one image")
            image = arguments.pixels(subject, described["most_side"])
            with self._calling("classify") as calls:
                height, width, channels = image.shape
                return self._labels(
                    calls, logits, "classify", calls.place(image), width, height, channels, width * channels
                )
        if arguments.is_ids(subject):
            ids = arguments.token_ids(subject)
            types = np.zeros_like(ids) if second is None else arguments.token_ids(second)
            if types.shape != ids.shape:
                raise Error(f"there are {ids.size} token ids and {types.size} types")
            with self._calling("classify_ids") as calls:
                return self._labels(calls, logits, "classify_ids", calls.place(ids), calls.place(types), ids.size)
        given = [*(subject if isinstance(subject, list | tuple) else [subject]), *([] if second is None else [second])]
        if len(texts := [*map(arguments.utf8, given)]) not in (1, 2):
            raise Error(f"classify takes one text or one pair, and not {len(texts)} texts")
        with self._calling("classify", max(each.size for each in texts)) as calls:
            return self._labels(calls, logits, "classify", _texts(calls, texts), len(texts))

    def _labels(self, calls: Calls, logits: bool, function: str, *subject: int) -> list[tuple[str, float]]:
        names, label = self.task_description()["labels"], calls.record(name=None, index="<i4", score="<f4", logit="<f4")
        results = calls.reserve(label.itemsize * len(names))
        _check(calls.call(function, *subject, results, len(names)), self._too_long("the text"))
        found = calls.read(results, label, len(names))[["index", "logit" if logits else "score"]]
        return [(names[index], value) for index, value in found.tolist()]

    def generate(
        self,
        prompt: Any,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        repetition_penalty: float | None = None,
        stop_tokens: Sequence[int] = (),
    ) -> Iterator[Any]:
        """Yields pieces of the new text, for a text or a list of messages. For token ids, it yields token ids."""
        options = {"max_tokens": max_tokens, "temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
        pieces = self._pieces(prompt, stop_tokens, **options, repetition_penalty=repetition_penalty)
        if arguments.is_ids(prompt):
            return (each.token for each in pieces if each.token >= 0)
        return (each.text for each in pieces if each.text)

    def _pieces(self, prompt: Any, stop_tokens: Sequence[int] = (), **options: Any) -> Iterator[Piece]:
        """The prompt is taken, or refused, before the first piece is asked for."""
        described = self.task_description("generate")
        record, explained = (
            arguments.sampling(described["defaults"], stop_tokens, **options),
            self._too_long("the prompt"),
        )
        if arguments.is_text(prompt) or arguments.is_ids(prompt):
            is_text = arguments.is_text(prompt)
            given = arguments.utf8(prompt) if is_text else arguments.token_ids(prompt)
            with self._calling(
                function := "generate" if is_text else "generate_ids", given.size if is_text else 0
            ) as calls:
                self._answer = answer = object()
                _check(calls.call(function, calls.place(given), given.size, calls.place(record), 0, 0), explained)
        elif isinstance(prompt, list | tuple) and prompt:
            said = arguments.messages(prompt)
            most_bytes = sum(text.size for _, text in said) + (len(said) + 1) * described["chat_bytes"]
            with self._calling("chat", most_bytes) as calls:
                self._answer = answer = object()
                message = calls.record(role="<i4", text=None, bytes=None)
                placed = calls.place(np.array([(role, calls.place(text), text.size) for role, text in said], message))
                status = calls.call("chat", placed, len(said), calls.place(record), 0, 0)
                _check(status, explained | {BAD_VALUE: _REFUSED_CHAT})
        else:
            raise Error("a prompt is a text, a list of messages, or a list of token ids")
        return self._following(answer)

    def _following(self, answer: object) -> Iterator[Piece]:
        finish = 0
        while not finish:
            with self._calling("next") as calls:
                piece = calls.record(text=None, bytes=None, token="<i4", finish="<i4")
                if self._answer is not answer:
                    raise Error("the library gives one answer at a time, and was reset or has begun another")
                _check(calls.call("next", result := calls.reserve(piece.itemsize)))
                text, count, token, finish = calls.read(result, piece)[0].tolist()
                found = Piece(token, calls.text_at(text, count))
            yield found
        if finish == _AT_FULL_CONTEXT:
            message = f"the answer ends here, as the context of {self.task_description()['context']:,} tokens is full"
            warnings.warn(Note(message), stacklevel=1)

    def transcribe(
        self,
        samples: Any,
        language: str | None = None,
        timestamps: bool = False,
        translate: bool = False,
        max_tokens: int | None = None,
    ) -> str | list[Segment]:
        """The text of float32 sound at 16 kHz or, with `timestamps`, its segments. `max_tokens` is for each 30 s."""
        described, sound = self.task_description("transcribe"), arguments.sound(samples)
        if language is not None and language not in described["languages"]:
            raise Error(
                f"the model has no language {language!r}: it has {', '.join(described['languages']) or 'no choice'}"
            )
        if translate and not described["translates"]:
            raise Error("the model cannot translate")
        if max_tokens is not None and not (isinstance(max_tokens, int) and max_tokens > 0):
            raise Error(f"max_tokens must be a whole number from 1 up, and not {max_tokens!r}")
        chosen = language or described["language"], bool(timestamps), bool(translate), min(max_tokens or 0, 2**32 - 1)
        segments, is_last = list[Segment](), False
        with self._calling("transcribe") as calls:
            segment = calls.record(text=None, bytes=None, language="S8", start="<f4", end="<f4", is_last="<i4")
            options, result = calls.place(np.array([chosen], _TRANSCRIBING)), calls.reserve(segment.itemsize)
            _check(calls.call("transcribe", calls.place(sound), sound.size, options, 0, 0))
            while not is_last:
                _check(calls.call("next", result))
                text, count, code, start, end, is_last = calls.read(result, segment)[0].tolist()
                found = Segment(round(start, 3), round(end, 3), calls.text_at(text, count), code.decode())
                if found.text:
                    segments.append(found)
        return segments if timestamps else "".join(each.text for each in segments)

    def _too_long(self, what: str) -> dict[int, str]:
        most = self.task_description().get("context", 0)
        return {BAD_SIZE: f"{what} is empty, or has too many tokens: the library's context is {most:,}"}


def _with_text_memory(
    calls: Calls, call: Callable[..., int], limits: Mapping[str, int], text_bytes: int, *arguments: object
) -> int:
    """Lends more each time that it is too little, since hardly any text needs the most that one can."""
    growth, status = 1, BAD_MEMORY
    while status == BAD_MEMORY and growth < limits["growth"]:
        growth = min(4 * growth, limits["growth"])
        room = growth * text_bytes + limits["slack"]
        _check(call("use_text_memory", calls.reserve(room), room))
        try:
            status = call(*arguments)
        finally:
            call("use_text_memory", 0, 0)
    return status


def _texts(calls: Calls, texts: Sequence[NDArray[Any]]) -> int:
    return calls.place(np.array([(calls.place(each), each.size) for each in texts], calls.word))


def _check(status: int, explained: dict[int, str] | None = None) -> None:
    if status:
        known = {BAD_INDEX: "a token id or type is out of range", **(explained or {})}
        raise Error(known.get(status) or describe_status(status))


def greedy_tokens(library: TaskMethods, prompt: Any, count: int) -> list[int]:
    """For the build's check: `generate` gives only the text of an answer to a text."""
    return [each.token for each in library._pieces(prompt, max_tokens=count, temperature=0)]
