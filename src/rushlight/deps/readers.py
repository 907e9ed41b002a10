"""Tells what each input is, and has it read into one symbol graph."""

import gc
import gzip
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from rushlight.deps.elf.file import ElfFile
from rushlight.deps.llvm.modules import Modules
from rushlight.deps.names import Patterns
from rushlight.deps.pairing import pair
from rushlight.deps.pytorch import include_folders
from rushlight.deps.symbols import SymbolGraph, linked
from rushlight.errors import Error
from rushlight.toolchain.bitcode import ir_of_bitcode, ir_of_source
from rushlight.toolchain.cache import cached_file

Progress = Callable[[str, float], None]  # a stage, and how much of it is done

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")
_ELF, _BITCODE = b"\x7fELF", (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FOREIGN = {
    b"!<arch>": "a static archive",
    b"MZ": "a Windows binary",
    b"\xcf\xfa\xed\xfe": "a Mach-O binary",
    b"\xca\xfe\xba\xbe": "a Mach-O binary",
}


def read_symbols(
    inputs: Sequence[Path], patterns: Patterns, flags: Sequence[str] = (), progress: Progress = lambda stage, done: None
) -> SymbolGraph:
    """`flags` are the compiler's, for the sources among the inputs."""
    paths = list({path.resolve(): path for path in inputs}.values())
    libraries = {path: ElfFile(path) for path in paths if _is_library(path)}
    modules = [path for path in paths if path not in libraries]
    graphs = [_read_modules(modules, patterns, flags, progress)] if modules else []
    with _without_collector():
        return linked(graphs + [_read_library(file, patterns, progress) for file in libraries.values()])


@contextmanager
def _without_collector() -> Iterator[None]:
    """It would walk a large library's millions of objects again and again, and find no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _is_library(path: Path) -> bool:
    """What is not a library must be something that clang reads."""
    if path.is_dir():
        raise Error(f"{path} is a folder: name the files in it, or give one built folder alone")
    if not path.is_file():
        raise Error(f"there is no file {path}")
    with path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith((_ELF, *_BITCODE)) or path.suffix in (*_SOURCES, ".ll"):
        return start.startswith(_ELF)
    kinds = (kind for magic, kind in _FOREIGN.items() if start.startswith(magic))
    raise Error(
        f"{path} is {next(kinds, 'of no known kind' if start else 'empty')}: "
        "give C or C++ sources, LLVM bitcode or IR, or x86-64 ELF shared libraries"
    )


def _read_modules(paths: list[Path], patterns: Patterns, flags: Sequence[str], progress: Progress) -> SymbolGraph:
    flags = [*flags, *(f"-isystem{folder}" for folder in include_folders())]

    def text_of(path: Path) -> str:
        return ir_of_source(path, flags) if path.suffix in _SOURCES else ir_of_bitcode(path)

    texts: list[str] = []
    progress("Compiling", 0)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for text in pool.map(text_of, paths):
            texts.append(text)
            progress("Compiling", len(texts) / len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    code = Modules(texts)
    pair(code, patterns, lambda done: progress("Pairing names with kernels", done))
    return code.graph


def _read_library(file: ElfFile, patterns: Patterns, progress: Progress) -> SymbolGraph:
    if not find_spec("iced_x86"):
        raise Error(f"reading the machine code of {file.path} needs the package iced-x86: pip install it, with Rust")
    from rushlight.deps.elf.image import Image
    from rushlight.deps.elf.machine_code import MachineCode

    fresh: list[SymbolGraph] = []

    def read() -> SymbolGraph:
        stage = f"Decoding {file.path.name}"
        progress(stage, 0)
        with file.refusing_damage():
            code = MachineCode(Image(file), lambda done: progress(stage, done))
        pair(code, patterns, lambda done: progress("Pairing names with kernels", done))
        return code.graph

    def save(path: Path) -> None:
        fresh.append(read())
        with gzip.open(path, "wb", compresslevel=1) as stream:
            pickle.dump(fresh[0], stream)

    if file.build_id is None:
        return read()
    # Tools that drop some of the symbols keep the build id.
    key = file.build_id, file.sections_of("SHT_SYMTAB"), patterns.operator, patterns.register, patterns.invoke
    path = cached_file(repr((key, _reader_version())), ".symbols", save)
    if not fresh:
        with gzip.open(path) as stream:
            fresh.append(pickle.load(stream))
    return fresh[0]


def _reader_version() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
