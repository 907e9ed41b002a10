"""Says what a file is when it is no model. It looks at bytes and unpickles nothing."""

import re
import zipfile
from pathlib import Path

EXPORT_ADVICE = (
    "Save the model with torch.export.save(torch.export.export(model, inputs), 'model.pt2'), "
    "or pass file.py:function, where the function returns the model and its example inputs."
)
_HEAD_BYTES = 1 << 20


def describe_file(path: Path) -> str:
    """What a file that is not a zip holds, and what to do about it."""
    return describe_other_file(path) or f"it is not a .pt2 archive. {EXPORT_ADVICE}"


def is_onnx(path: Path) -> bool:
    """A ModelProto opens with its small version number, then the tag of one of its other fields."""
    with path.open("rb") as file:
        head = file.read(9)
    looks_so = re.match(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", head) and head[8:] != b"{"
    return path.suffix.lower() == ".onnx" or bool(looks_so)


def describe_other_file(path: Path) -> str | None:
    """For the kinds of file that are often taken for a model."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        return f"it is empty. {EXPORT_ADVICE}"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Fetch the file itself with `git lfs pull`."
    if head[8:9] == b"{" and int.from_bytes(head[:8], "little") < path.stat().st_size:
        return _describe_state_dict("a safetensors file") + " For a Hugging Face model, pass hf:FOLDER."
    if re.match(rb"\x80[\x02-\x05]", head):
        return _describe_pickle(head)
    return None


def describe_zip(archive: zipfile.ZipFile) -> str:
    """What a zip that is not a `.pt2` archive holds, and what to do about it."""
    entries = {name.split("/", 1)[-1]: name for name in archive.namelist()}
    if "constants.pkl" in entries:
        return f"it is a TorchScript file (torch.jit.save). Start from the original nn.Module. {EXPORT_ADVICE}"
    if "serialized_exported_program.json" in entries:
        return f"it is in the pickled .pt2 format of an older PyTorch. {EXPORT_ADVICE}"
    if "data.pkl" in entries:
        with archive.open(entries["data.pkl"]) as pickled:
            return _describe_pickle(pickled.read(_HEAD_BYTES))
    return f"it is a zip file, but not a .pt2 archive. {EXPORT_ADVICE}"


def _describe_pickle(head: bytes) -> str:
    if b"_forward_hooks" in head:  # Every nn.Module has this attribute.
        return f"it is a whole pickled module (torch.save), and loading one can run any code. {EXPORT_ADVICE}"
    if b"_rebuild_tensor" in head:
        return _describe_state_dict("torch.save")
    return f"it is a pickle, and loading one can run any code. {EXPORT_ADVICE}"


def _describe_state_dict(container: str) -> str:
    return (
        f"it is a state dict ({container}): weights, without the model that uses them. "
        f"Load them into the model with load_state_dict. {EXPORT_ADVICE}"
    )
