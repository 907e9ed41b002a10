"""What `rushlight run` prints for a task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import typer

from rushlight.cli.arrays import write_arrays
from rushlight.cli.console import err
from rushlight.cli.signals import interruptibly
from rushlight.errors import Error
from rushlight.loader.library import Library
from rushlight.loader.tasks.files import read_image, read_sound

_LABELS_SHOWN = 5
# The first is the input.
_FLAGS = {
    "embed": ["--text", "-o"],
    "classify_text": ["--text"],
    "classify_image": ["--image"],
    "generate": ["--text", "--chat", "--max-tokens", "--temperature", "--seed"],
    "whisper": ["--audio", "--timestamps", "--language"],
    "ctc": ["--audio", "--timestamps"],
}


class Question(NamedTuple):
    text: list[str]
    image: Path | None
    audio: Path | None
    chat: bool
    sampling: Mapping[str, Any]
    timestamps: bool
    language: str | None

    def flags(self) -> list[str]:
        """Those that were given."""
        given = [name for name, value in self._asdict().items() if value and name != "sampling"]
        given += [name for name, value in self.sampling.items() if value is not None]
        return [f"--{name.replace('_', '-')}" for name in given]


def print_answer(library: Library, question: Question, output: Path | None) -> None:
    """Answers are the model's own text, so they go out as they are."""
    task = library.task_description()
    taken, given = _FLAGS[task["kind"]], question.flags() + ["-o"] * bool(output)
    if others := [each for each in given if each not in taken]:
        raise Error(f"this library has the task {task['task']}, which takes {', '.join(taken)} and no {others[0]}")
    if taken[0] not in given:
        raise Error(f"this library has the task {task['task']}: give {taken[0]}")
    if question.audio:
        _transcribe(library, question, question.audio)
    elif task["task"] == "generate":
        _generate(library, question)
    elif task["task"] == "classify":
        subject = read_image(question.image) if question.image else question.text
        best = interruptibly(library.classify, subject)[:_LABELS_SHOWN]
        typer.echo("\n".join(f"{score:.4f}  {label}" for label, score in best))
    elif output:
        write_arrays(output, [interruptibly(library.embed, question.text)])
    else:
        typer.echo("\n".join(" ".join(map(str, row)) for row in interruptibly(library.embed, question.text)))


def _generate(library: Library, question: Question) -> None:
    if len(question.text) > 1:
        raise Error("the task generate takes one --text")
    if library.task_description()["has_chat"] and not question.chat:
        err.print("note: the model goes on from the text. With --chat, it answers the text as a message")
    prompt = [{"role": "user", "content": question.text[0]}] if question.chat else question.text[0]
    pieces = interruptibly(library.generate, prompt, **question.sampling)
    while piece := interruptibly(lambda: next(pieces, "")):
        typer.echo(piece, nl=False)
    typer.echo()


def _transcribe(library: Library, question: Question, path: Path) -> None:
    answer = interruptibly(
        library.transcribe, read_sound(path), language=question.language, timestamps=question.timestamps
    )
    if isinstance(answer, str):
        typer.echo(answer.strip())
    else:
        typer.echo("\n".join(f"{each.start:7.2f} {each.end:7.2f}  {each.text.strip()}" for each in answer))
