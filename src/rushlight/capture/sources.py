"""Turns a MODEL string into a model: a `.pt2` archive, an ONNX file, `file.py:function` or `hf:NAME`."""

import importlib
import inspect
import linecache
import os
import re
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from tokenize import TokenError
from types import ModuleType
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch.export import ExportedProgram

from rushlight.capture.pt2.foreign import is_onnx
from rushlight.capture.spans import NO_LINE, Frame, first_line_of
from rushlight.errors import Error, first_line
from rushlight.torch_api import pytree

_KINDS = "MODEL is a .pt2 archive, an .onnx file, file.py:function or hf:NAME"
_CONTRACT = "a module and its example inputs, as in `return model.eval(), (torch.randn(1, 8),)`"

# What the last model file imported from its own folder. The next one may have other modules of the same names.
_sibling_modules: set[str] = set()


@dataclass(frozen=True)
class OnnxFile:
    """`shapes` has those of --shape."""

    path: Path
    shapes: Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Source:
    """A model and its example inputs. `made_at` is the function that returned them, if a MODEL string named one."""

    model: torch.nn.Module | ExportedProgram | OnnxFile | Callable[..., object]
    args: tuple[object, ...] | None  # None: the source holds no example inputs.
    kwargs: dict[str, object]
    made_at: Frame = NO_LINE


def open_source(spec: str | os.PathLike[str], shapes: Mapping[str, tuple[int, ...]] | None = None) -> Source:
    """Loads the model that `spec` names. `shapes` sets the input shapes of an `hf:` or ONNX model, by name."""
    text = os.fspath(spec)
    if text.startswith("hf:"):
        from rushlight.capture.hub.model import load_pretrained

        return Source(*load_pretrained(text.removeprefix("hf:"), shapes or {}), {})

    try:
        file, colon, function = text.rpartition(":")
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a file named ~draft)
        if path.is_file() and is_onnx(path):
            return Source(OnnxFile(path, shapes or {}), None, {})
        if shapes and path.suffix.lower() != ".onnx":
            raise Error(
                f"--shape applies only to hf: models and ONNX files. {text} has its own example inputs: change those."
            )
        if colon and file.endswith(".py") and not path.is_file():
            return _call_model_function(Path(os.path.expanduser(file)), function)  # noqa: PTH111
        if path.suffix == ".py":
            return _call_model_function(path, "")
        if text and path.is_dir():
            raise Error(f"{text} is a folder. {_KINDS}; for a Hugging Face model in a folder, write hf:{text}")
        if not path.is_file():
            raise Error(f"There is no file {text!r}. {_KINDS}.")

        from rushlight.capture.pt2.archive import load_archive

        return Source(*load_archive(path))
    except OSError as error:
        raise Error(f"Cannot read {text}: {error.strerror or first_line(error)}.") from error


def read_arrays(path: Path) -> dict[str, Any]:
    """Those of a .npz by name. The one of a .npy is arr_0."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, BadZipFile, TokenError, zlib.error) as error:
        raise Error(f"{path} is not a whole file of numbers: write it with numpy.save or numpy.savez") from error


def read_inputs(path: Path) -> object:
    """As `inputs` is written: by name, or in order if numpy.savez numbered them."""
    arrays = read_arrays(path)
    numbered = [f"arr_{number}" for number in range(len(arrays))]
    return [arrays[name] for name in numbered] if arrays.keys() == set(numbered) else arrays


def split_inputs(inputs: object) -> tuple[tuple[object, ...], dict[str, object]]:
    """A tuple or list is positional inputs, a mapping is keyword inputs, and anything else is one input."""
    if isinstance(inputs, Mapping):
        for name in inputs:
            if not isinstance(name, str):
                raise Error(f"Keyword inputs need names, not {name!r}. To pass a dict as one input, write (inputs,).")
        return (), {name: _with_tensors(value) for name, value in inputs.items()}
    positional = inputs if isinstance(inputs, tuple | list) else [inputs]
    return tuple(_with_tensors(value) for value in positional), {}


def parse_shapes(flags: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Reads flags such as `input_ids=1x128`. Commas or spaces may stand for the `x`."""
    shapes: dict[str, tuple[int, ...]] = {}
    for flag in flags:
        name, equals, text = (part.strip() for part in flag.partition("="))
        sizes = re.split(r"\s*[xX,]\s*|\s+", text.strip("()[] ").removesuffix(","))
        if not (name and equals):
            raise Error(f"--shape {flag!r} names no input. Write NAME=SIZES, as in --shape input_ids=1x128.")
        if not all(re.fullmatch("0*[1-9][0-9]{0,17}", size) for size in sizes):
            raise Error(f"--shape {flag!r}: sizes must be whole numbers of at least 1, as in --shape {name}=1x128.")
        if name in shapes:
            raise Error(f"--shape sets {name} twice. Keep one.")
        shapes[name] = tuple(map(int, sizes))
    return shapes


def _with_tensors(value: object) -> object:
    return pytree.tree_map_only(np.ndarray, _to_tensor, value)


def _to_tensor(array: np.ndarray) -> torch.Tensor:
    try:
        # The copy mends what PyTorch refuses: negative strides, read-only memory and foreign byte order.
        return torch.from_numpy(np.array(array, dtype=array.dtype.newbyteorder("="), order="C"))
    except TypeError as error:
        raise Error(f"An input is a NumPy array of {array.dtype}. Pass numbers or booleans.") from error


def _call_model_function(path: Path, name: str) -> Source:
    if not path.is_file():
        raise Error(f"There is no file {str(path)!r}. {_KINDS}.")
    path = path.resolve()
    with _importing_from(path.parent):
        module = _import_file(path)
        function = getattr(module, name, None)
        if not callable(function):
            problem = f"{path} has no function {name!r}" if name else f"Name a function, as in {path}:FUNCTION"
            raise Error(f"{problem}. It must return {_CONTRACT}. The file defines {_list_functions(module)}.")
        with _quoting_failures(path, f"Calling {name}()"):
            result = function()

    if not (isinstance(result, tuple | list) and len(result) == 2):
        found = f"{len(result)} values" if isinstance(result, tuple | list) else type(result).__name__
        raise Error(f"{name}() in {path} returned {found}. It must return {_CONTRACT}.")
    model, inputs = result
    if isinstance(model, type) or not (callable(model) or isinstance(model, ExportedProgram)):
        found = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise Error(f"{name}() in {path} returned {found} in place of a model. It must return {_CONTRACT}.")
    args, kwargs = (None, {}) if inputs is None else split_inputs(inputs)
    return Source(model, args, kwargs, first_line_of(function))


def _list_functions(module: ModuleType) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and not name.startswith("_")
    ]
    return ", ".join(names) or "no functions"


def _import_file(path: Path) -> ModuleType:
    """Runs the file afresh, in a package that stands for its folder, so that its name shadows no other module."""
    package = module_from_spec(ModuleSpec(f"folder_{zlib.crc32(bytes(path.parent)):08x}", None, is_package=True))
    package.__path__ = [str(path.parent)]
    for stale in [name for name in sys.modules if name.startswith(f"{package.__name__}.")]:
        del sys.modules[stale]
    module = module_from_spec(ModuleSpec(f"{package.__name__}.{path.stem.replace('.', '_')}", None))
    module.__file__ = str(path)
    sys.modules.update({package.__name__: package, module.__name__: module})  # Dataclasses look their module up.

    source = path.read_bytes()
    with _quoting_failures(path, f"Importing {path.name}"):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Lets a model file import its siblings, as they are on disk now."""
    while _sibling_modules:
        sys.modules.pop(_sibling_modules.pop(), None)
    importlib.invalidate_caches()
    linecache.checkcache()
    imported_before = set(sys.modules)
    # Cached bytecode misses an edit that keeps a file's size within the same second.
    setting_before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.dont_write_bytecode = setting_before
        _sibling_modules.update(name for name in set(sys.modules) - imported_before if _is_found_in(folder, name))
        # The folder moves to the back, where it shadows nothing and still serves imports inside `forward`.
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _is_found_in(folder: Path, module_name: str) -> bool:
    spec = getattr(sys.modules.get(module_name.partition(".")[0]), "__spec__", None)
    places = [] if spec is None else spec.submodule_search_locations or [spec.origin]
    return any(place and Path(place).parent == folder for place in places)


@contextmanager
def _quoting_failures(path: Path, action: str) -> Iterator[None]:
    """Reports an exception in the user's code by the last line of theirs that ran."""
    try:
        yield
    except SyntaxError as error:
        place = _quote(error.filename or str(path), error.lineno, error.text)
        raise Error(f"{action} failed: {type(error).__name__}: {error.msg}{place}") from error
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(path) or _is_users_file(Path(frame.filename), path.parent)
        ]
        place = _quote(frames[-1].filename, frames[-1].lineno, frames[-1].line) if frames else f"\n  in {path}"
        raise Error(f"{action} failed: {first_line(error)}{place}") from error


def _is_users_file(file: Path, folder: Path) -> bool:
    # A virtual environment often lies inside the model's folder.
    return file.is_relative_to(folder) and "site-packages" not in file.parts and file != Path(__file__)


def _quote(file: str, line_number: int | None, line: str | None) -> str:
    return f"\n  {file}:{line_number or 1}: {(line or '').strip()}"
