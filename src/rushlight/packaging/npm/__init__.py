"""A wasm32 build as an npm package: a .tgz with the module, its types, its .wasm files and its weights."""

import gzip
import json
import tarfile
from io import BytesIO
from pathlib import Path

from rushlight.checksums import file_checksum
from rushlight.errors import Error
from rushlight.loader.folder import file_in
from rushlight.packaging.archives import Members
from rushlight.packaging.builds import Build, Contents
from rushlight.packaging.npm.names import package_name
from rushlight.toolchain import wasm_stamp
from rushlight.toolchain.systems import WASM

_MODIFIED = 499162500  # npm's own date for every file


def write_npm(contents: Contents, folder: Path) -> Path:
    contents.require_platforms([WASM.name], "an npm package", "wasm32")
    package, code = package_name(contents.name, contents.identifier), _wasm_files(contents.builds[0])
    manifest = contents.manifest | {"wasm_crc32": {file: wasm_stamp.checksum(wasm) for file, wasm in code.items()}}
    files: dict[str, bytes | Path] = {**code}
    if weights := contents.weights:
        files[f"{contents.name}.weights"] = weights
        if "weights_crc32" not in manifest:
            if _size(weights) != manifest["weights_bytes"]:
                raise Error(f"{weights} is damaged, as its size is not the one that was built: build the model again")
            manifest["weights_crc32"] = file_checksum(weights)

    from rushlight.packaging.npm.modules import modules  # It imports PyTorch, which no refusal should wait for.

    texts, exports = modules(package, manifest, {file: _size(content) for file, content in files.items()})
    description = {
        "name": package,
        "version": contents.version,
        "description": f"The model {contents.name}, compiled to WebAssembly by rushlight",
        "type": "module",
        "main": f"./{contents.name}.mjs",
        "types": f"./{contents.name}.d.mts",
        "exports": exports | {f"./{file}": f"./{file}" for file in (*files, "package.json")},
    }
    texts = {"package.json": json.dumps(description, indent=2) + "\n"} | texts
    path = folder / f"{package.removeprefix('@').replace('/', '-')}-{contents.version}.tgz"  # as `npm pack` names it
    return _write_tarball(path, {file: text.encode() for file, text in texts.items()} | files)


def _wasm_files(build: Build) -> dict[str, bytes]:
    """A user may have left out the relaxed build, to run the same code everywhere."""
    name, target = build.manifest["name"], build.target
    files = [target.library_of(name, variant) for variant in target.machine.variants]
    kept = [file for file in files if file == f"{name}.wasm" or file_in(build.folder, file).exists()]
    return {file: _stamped_wasm(build, file) for file in kept}


def _stamped_wasm(build: Build, file: str) -> bytes:
    """The earliest builds have no stamp or checksum. Their code at least holds the fingerprint of their weights."""
    wasm, manifest = build.file(file).read_bytes(), build.manifest
    if "wasm_crc32" in manifest:
        code = wasm[: -wasm_stamp.STAMP_BYTES]
        is_own = wasm_stamp.stamped(code) == wasm and wasm_stamp.checksum(wasm) == manifest["wasm_crc32"].get(file)
    else:
        code = wasm
        is_own = wasm_stamp.is_whole(wasm) and bytes.fromhex(manifest["fingerprint"]) in wasm
    if not is_own:
        raise Error(f"{build.file(file)} is another build's, or is damaged: build the model again")
    return wasm_stamp.stamped(code)


def _size(content: bytes | Path) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _write_tarball(path: Path, members: Members) -> Path:
    """The same, byte for byte, whenever it holds the same. Weights hardly shrink, so the fastest level will do."""
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name, content in members.items():
            info = tarfile.TarInfo(f"package/{name}")
            info.size, info.mtime = _size(content), _MODIFIED
            with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
                archive.addfile(info, source)
    return path
