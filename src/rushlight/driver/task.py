"""A repository's task, traced."""

import warnings
from dataclasses import replace

from rushlight import progress
from rushlight.capture.hub.loading import reading_repository
from rushlight.capture.hub.tasks import TASKS, kinds_of, task_of
from rushlight.driver.entries import trace_entries
from rushlight.errors import Error, Note
from rushlight.ir.program import Program
from rushlight.quantize.options import Quantization
from rushlight.tasks.task import Request, Task
from rushlight.toolchain.targets import Target


def task_request(model: object, task: object, context: object, token_ids: object, own_inputs: bool) -> Request | None:
    if task is None:
        if context is not None or token_ids:
            raise Error("a context and token ids belong to a task: give one, as in task auto")
        return None
    if (name := task.strip().lower() if isinstance(task, str) else None) not in (*TASKS, "auto"):
        raise Error(f"there is no task {task!r}: choose from {', '.join(TASKS)} and auto")
    if not (isinstance(model, str) and model.startswith("hf:")):
        raise Error("a task is read from a Hugging Face repository: give the model as hf:NAME or hf:FOLDER")
    if own_inputs:
        raise Error("a task has its own inputs, so it takes no shapes, examples or entries. Its length is its context")
    if context is not None and (type(context) is not int or context < 2):
        raise Error(f"the context is a whole number from 2 up, and not {context!r}")
    return Request(model.removeprefix("hf:"), str(name), context, not token_ids)


def note_task(model: object) -> None:
    """For a build of a repository's model alone."""
    kinds = kinds_of(model.removeprefix("hf:")) if isinstance(model, str) and model.startswith("hf:") else []
    for task in map(task_of, kinds[:1]):
        message = f"{model} has the task {task}. This is the model alone, and --task {task} builds the whole task"
        warnings.warn(Note(message), stacklevel=1)


def trace_task(
    request: Request, target: Target, quantization: Quantization | None
) -> tuple[Task, dict[str, Program], Quantization | None]:
    """Also gives the quantization with the user's files turned into the entries' inputs."""
    progress.begin("Reading the repository")
    with reading_repository(request.name):
        from rushlight.tasks.opening import open_task  # It needs transformers.
    task = open_task(replace(request, is_compact=target.machine.is_compact))
    if quantization:
        calibration = None if quantization.calibration is None else task.calibration(quantization.calibration)
        quantization = replace(
            quantization, calibration=calibration, keep_float=quantization.keep_float + task.in_float
        )
    progress.begin("Tracing")
    failures: list[Error] = []
    while True:
        try:
            return task, trace_entries(task.module, None, task.entries, task.dynamic_shapes, True), quantization
        except Error as error:
            failures.append(error)
            if not task.otherwise:
                advice = "A task sets its own sizes: where this names their range, give it a smaller context"
                first = failures[0]
                raise Error(f"hf:{request.name} cannot be traced for its task: {first}\n{advice}") from first
            task = task.otherwise()
