"""Loads a `.pt2` archive as data.

`torch.export.load` runs code from the file in many ways, so PyTorch never sees this one. The zip is read here,
and PyTorch's deserializer is handed only a vetted graph and tensors made from raw bytes.
"""

import json
import re
import sys
import zipfile
import zlib
from pathlib import Path

import torch
from torch.export import ExportedProgram

from rushlight.capture.pt2.foreign import EXPORT_ADVICE, describe_file, describe_zip
from rushlight.capture.pt2.schema import decode, decode_program
from rushlight.capture.pt2.strings import check_weight_paths
from rushlight.capture.pt2.tensors import read_examples, read_tensors
from rushlight.capture.shapes.guards import ARCHIVED_GUARDS
from rushlight.errors import Error, first_line
from rushlight.torch_api import pt2_schema, pt2_serialize

_DAMAGED = "Copy it again, or save it again with torch.export.save."


def load_archive(path: Path) -> tuple[ExportedProgram, tuple[object, ...] | None, dict[str, object]]:
    """The archive's program, and its positional and keyword example inputs."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise Error(f"Cannot load {path}: {describe_file(path)}")
        origin = ""
        try:
            with zipfile.ZipFile(file) as archive:
                _check_whole(archive, path.stat().st_size)
                origin = _origin(archive)
                return _load_program(_find_root(archive))
        except Error as error:
            raise Error(f"Cannot load {path}: {error}{origin}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise Error(f"Cannot load {path}: it is cut short or corrupt ({error}). {_DAMAGED}") from error
        except Exception as error:  # PyTorch reports a malformed graph with exceptions of every type.
            reason = first_line(error.__cause__ or error)[:200]
            raise Error(f"Cannot load {path}: it is malformed ({reason}). {_DAMAGED}{origin}") from error


def _origin(archive: zipfile.ZipFile) -> str:
    """Which release wrote it. It is searched for as text, since the rest may be in a form that is not known here."""
    graphs = [name for name in archive.namelist() if re.search(r"(models/[^/]*|exported_program)\.json$", name)]
    found = graphs and re.search(rb'"torch_version": *"(\d[\w.+-]{,40})"', archive.read(graphs[0]))
    return f"\nIt was written by torch {found[1].decode()}, and this is torch {torch.__version__}." if found else ""


def _check_whole(archive: zipfile.ZipFile, file_bytes: int) -> None:
    # A cut archive can end like a whole one, since its example inputs are a zip within the zip.
    if not any(entry.header_offset == 0 for entry in archive.infolist()):
        raise Error(f"it is cut short. {_DAMAGED}")
    names = archive.namelist()
    if len(set(names)) < len(names):
        raise Error(f"it holds two entries of one name. {_DAMAGED}")
    # PyTorch does not compress, so this leaves ample room for an archive that was zipped again.
    if sum(entry.file_size for entry in archive.infolist()) > max(100 * file_bytes, 1 << 28):
        raise Error(f"it unpacks to more than 100 times its size. {_DAMAGED}")
    if corrupt := archive.testzip():
        raise Error(f"it is corrupt: {corrupt!r} fails its checksum. {_DAMAGED}")


def _find_root(archive: zipfile.ZipFile) -> zipfile.Path:
    """The folder that holds everything. It is named after the file as first saved."""
    markers = [name for name in archive.namelist() if name.count("/") <= 1 and name.split("/")[-1] == "archive_format"]
    if len(markers) != 1 or archive.read(markers[0]) != b"pt2":
        raise Error(describe_zip(archive))
    root = zipfile.Path(archive, markers[0].removesuffix("archive_format"))
    if (root / "archive_version").read_bytes() != b"0":
        raise Error(f"its format is not that of torch {torch.__version__}. Export it again with this version.")
    if (root / "byteorder").exists() and (root / "byteorder").read_bytes() != sys.byteorder.encode():
        raise Error("it was saved on a machine of another byte order. Export it again on this one.")
    return root


def _choose_model(root: zipfile.Path) -> str:
    models = root / "models/"
    names = [file.name.removesuffix(".json") for file in models.iterdir() if file.name.endswith(".json")]
    if "model" in names:
        return "model"
    if len(names) == 1:
        return names[0]
    if names:
        raise Error(f"it holds several programs ({', '.join(names)}). Save one of them with torch.export.save.")
    if (root / "data/aotinductor/").exists():
        raise Error(f"it is an AOTInductor package, which holds machine code and no graph. {EXPORT_ADVICE}")
    raise Error(f"it holds no exported program. {EXPORT_ADVICE}")


def _load_program(root: zipfile.Path) -> tuple[ExportedProgram, tuple[object, ...] | None, dict[str, object]]:
    name = _choose_model(root)
    data = json.loads((root / f"models/{name}.json").read_bytes())
    graph = decode_program(data)
    weights, constants = (_load_tensors(root, name, kind) for kind in ("weights", "constants"))
    # The program gets no example inputs: with them, `.module()` would write guards as Python source and run it.
    program = pt2_serialize.ExportedProgramDeserializer().deserialize(graph, weights, constants)
    program.graph_module.meta[ARCHIVED_GUARDS] = [str(guard) for guard in data.get("guards_code", ())]
    check_weight_paths({*weights, *constants}, program.graph_module)
    _check_weights_fit(program)

    examples = root / f"data/sample_inputs/{name}.pt"
    if pickled := examples.exists() and examples.read_bytes():
        return program, *read_examples(pickled, program)
    return program, None, {}


def _load_tensors(root: zipfile.Path, model: str, kind: str) -> dict[str, torch.Tensor]:
    folder = root / f"data/{kind}/"
    if (folder / f"{model}.pt").exists():
        raise Error(f"its {kind} are pickled, as older PyTorch saved them. Export it again with {torch.__version__}.")
    index = decode(pt2_schema.PayloadConfig, json.loads((folder / f"{model}_{kind}_config.json").read_bytes()))
    return read_tensors(index, folder)


def _check_weights_fit(program: ExportedProgram) -> None:
    """The compiler takes sizes from the graph and bytes from the weights, so the two must agree."""
    tensors = {**program.state_dict, **program.constants}
    placeholders = program.graph.find_nodes(op="placeholder")
    for spec, node in zip(program.graph_signature.input_specs, placeholders, strict=True):
        if spec.target is not None:
            stored, declared = tensors[spec.target], node.meta["val"]
            if not isinstance(stored, torch.Tensor) or (stored.shape, stored.dtype) != (declared.shape, declared.dtype):
                raise Error(f"the weight {spec.target!r} has another shape or type than the graph expects. {_DAMAGED}")
