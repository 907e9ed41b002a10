"""What makes a built folder a CMake package, and a CMake subdirectory."""

from rushlight.emit.companions.templates import fill
from rushlight.toolchain.systems import Format, System


def package(name: str, system: System, has_weights_file: bool) -> dict[str, str]:
    library = system.library.format(name)
    linked = {
        Format.ELF: f'IMPORTED_SONAME "{library}"',
        Format.MACH_O: f'IMPORTED_SONAME "@rpath/{library}"',
        Format.COFF: f'IMPORTED_IMPLIB "${{CMAKE_CURRENT_LIST_DIR}}/{name}.lib"',
    }.get(system.format)
    parts = [fill("config.cmake", name=name)]
    parts += [fill("shared.cmake", name=name, library=library, linked=linked)] if linked else []
    parts += [fill("weights.cmake", name=name)] * has_weights_file
    return {f"{name}Config.cmake": "\n".join(parts), "CMakeLists.txt": fill("subdirectory.cmake", name=name)}
