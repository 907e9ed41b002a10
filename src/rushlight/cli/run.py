"""`rushlight run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rushlight.cli.answers import Question, print_answer
from rushlight.cli.arrays import read_array, write_arrays
from rushlight.cli.console import out
from rushlight.cli.outputs import check_output
from rushlight.cli.signals import interruptibly
from rushlight.errors import Error
from rushlight.loader.folder import read_one_build
from rushlight.loader.library import Library
from rushlight.loader.manifest import Manifest

EntryName = Annotated[str | None, Option("--entry", help="The entry point, if not forward.")]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="A model file, if the folder is a runtime.")]
_OUTPUT_HELP = "The .npz file to write: arr_0, arr_1 and so on."


def run(
    folder: Annotated[Path, Argument(help="A folder that build or runtime wrote.")],
    inputs: Annotated[list[Path] | None, Argument(help="A .npy file for each input tensor, in order.")] = None,
    output: Annotated[Path | None, Option("-o", metavar="OUT.npz", help=_OUTPUT_HELP)] = None,
    name: EntryName = None,
    model: ModelFile = None,
    text: Annotated[list[str] | None, Option(help="For a task. Repeat it for a pair, or to embed several.")] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="For the task classify.")] = None,
    audio: Annotated[Path | None, Option(metavar="FILE", help="For the task transcribe.")] = None,
    chat: Annotated[
        bool, Option("--chat", help="Put the text through the chat template, as a user's message.")
    ] = False,
    max_tokens: Annotated[int | None, Option(metavar="N", help="The most tokens to generate.")] = None,
    temperature: Annotated[float | None, Option(help="For generate; 0 takes the likeliest token.")] = None,
    seed: Annotated[int | None, Option(help="For generate, or for a model's random operators.")] = None,
    timestamps: Annotated[bool, Option("--timestamps", help="Print a transcript's segments with their times.")] = False,
    language: Annotated[str | None, Option(metavar="CODE", help="The spoken language, as in de.")] = None,
    threads: Annotated[int, Option(metavar="N", help="The threads to run on.")] = 1,
) -> None:
    """Print a task's answer, or run a library or a model file on arrays and save its outputs in order."""

    def opened(manifest: Manifest) -> tuple[Library, bool]:
        if output:
            built = [folder / file for file in manifest["files"]]
            check_output(output, [*built, *(inputs or []), *filter(None, (model, image, audio))])
        return Library(folder, manifest, model=model, threads=threads), "task" in manifest and not inputs

    library, is_for_task = read_one_build(folder, opened)
    sampling = {"max_tokens": max_tokens, "temperature": temperature, "seed": seed if is_for_task else None}
    question = Question(text or [], image, audio, chat, sampling, timestamps, language)
    if question.flags() or is_for_task:
        if inputs or name:
            raise Error("a task takes --text, --image or --audio, and neither arrays nor --entry")
        print_answer(library, question, output)
        return
    if not output:
        raise Error("give -o OUT.npz, the file to write the outputs to")
    entry = library.entry(name)
    library.seed(seed or 0)
    results = interruptibly(entry.run, [read_array(path) for path in inputs or []])
    write_arrays(output, results)
    for number, (port, result) in enumerate(zip(entry.description["outputs"], results, strict=True)):
        out.print(f"arr_{number}: {port['name']}, {result.dtype} {result.shape}")
