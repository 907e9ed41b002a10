"""Picks the task of a repository."""

import torch

from rushlight.capture.hub.tasks import TASKS, kinds_of, task_of
from rushlight.errors import Error
from rushlight.tasks.classify import classify_text
from rushlight.tasks.ctc import ctc
from rushlight.tasks.embed import embed
from rushlight.tasks.generate import generate
from rushlight.tasks.images import classify_image
from rushlight.tasks.task import Request, Task
from rushlight.tasks.whisper import whisper

_OPENERS = {each.__name__: each for each in (embed, classify_text, classify_image, generate, whisper, ctc)}


def open_task(request: Request) -> Task:
    kinds = kinds_of(request.name)
    wanted = kinds if request.task == "auto" else [each for each in kinds if each in TASKS[request.task]]
    if request.task == "embed" and not kinds:  # sentence-transformers takes any encoder.
        wanted = ["embed"]
    if not wanted:
        found = f"the task {task_of(kinds[0])}" if kinds else f"none of the tasks {', '.join(TASKS)}"
        advice = (
            "Give that, or auto" if kinds else "Build it without a task or, if it encodes text, with the task embed"
        )
        raise Error(f"hf:{request.name} is made for {found}. {advice}")
    with torch.no_grad():
        return _OPENERS[wanted[0]](request)
